"""The built-in templates, and finding a template by name or path."""
