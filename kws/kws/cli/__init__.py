"""The `kws` command."""
