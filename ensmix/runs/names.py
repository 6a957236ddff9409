"""The names of the files in a run or an export, and their format. It does not import JAX."""

FORMAT = 1

WEIGHTS, ENCODER_WEIGHTS = "model.safetensors", "encoder.safetensors"
PREDICTOR_STATE, FOLDS = "predictor.msgpack", "folds.safetensors"
AUDIT, TRAINING_IMAGES = "audit.json", "training_images.npz"
DESCRIPTION, ONNX, JAX_EXPORT = "model.json", "model.onnx", "model.jaxexport"

CHECKSUMMED = (
    *(WEIGHTS, ENCODER_WEIGHTS, PREDICTOR_STATE, ONNX, JAX_EXPORT),
    *("config.json", "results.json"),
)
"""By an export's description. The last two may be edited, and are then checked as a run's are."""
