"""The cases and the data that several benchmarks share."""
