"""Speed and memory. `python -m benchmarks.suite` runs them all; see docs/performance.md."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it is imported.
