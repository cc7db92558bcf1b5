"""The `asobi` command."""
