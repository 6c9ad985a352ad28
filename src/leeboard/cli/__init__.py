"""The `leeboard` command."""
