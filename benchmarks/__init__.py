"""Speed and memory. `python -m benchmarks.suite` runs them all; see docs/performance.md."""
