"""These programs measure the figures of docs/results.md, which gives the command for each."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it is imported.
