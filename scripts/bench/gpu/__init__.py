"""Checks and races the suite against PyTorch on a GPU, with no network. See docs/reference/performance.md."""
