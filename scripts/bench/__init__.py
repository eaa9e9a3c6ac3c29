"""The benchmark: exports models, checks Ingot's answers and races other engines. See docs/benchmarks.md."""
