"""Speed, memory and accuracy, each beside its target. Run ``python -m benchmarks --help``."""
