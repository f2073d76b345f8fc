"""The framed link to our own board controller. docs/protocol.md specifies it."""
