"""Checks and races Ingot on a GPU and its host, with no network. See docs/reference/performance.md."""
