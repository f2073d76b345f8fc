"""Codes for other people's firmware: exporting programs, and decoding register dumps."""
