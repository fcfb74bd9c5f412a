"""The `upmt` command."""
