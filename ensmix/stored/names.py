"""The names of the files in a run or an export, and the version of their format."""

FORMAT = 2

CONFIG, RESULTS, REPORT = "config.json", "results.json", "report.html"
HISTORY, CHECKPOINTS, SPLITS = "metrics.jsonl", "checkpoints", "splits.json"
WEIGHTS, ENCODER_WEIGHTS = "model.safetensors", "encoder.safetensors"
PREDICTOR_STATE, FOLDS = "predictor.msgpack", "folds.safetensors"
SHIFT, MAPS = "shift.json", "maps.npz"
REVIEW, FINGERPRINTS = "review.html", "fingerprints.npz"
AUDIT, TRAINING_IMAGES = "audit.json", "training_images.npz"
DESCRIPTION, ONNX, JAX_EXPORT = "model.json", "model.onnx", "model.jaxexport"

CHECKSUMMED = (WEIGHTS, ENCODER_WEIGHTS, PREDICTOR_STATE, ONNX, JAX_EXPORT, CONFIG, RESULTS)
"""The files whose checksums an export's description holds."""


def predictions_file(split: str) -> str:
    return f"predictions/{split}.npz"
