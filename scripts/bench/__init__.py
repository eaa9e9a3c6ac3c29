"""The benchmark: checks Ingot's answers and races other engines. See docs/reference/performance.md."""
