"""A tiny DINOv2 with random weights, saved as the library Transformers saves one."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

CONFIG = {
    "model_type": "dinov2",
    "hidden_size": 8,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "mlp_ratio": 2,
    "patch_size": 4,
    "image_size": 12,
}


def random_tensors(config=CONFIG):
    width, patch = config["hidden_size"], config["patch_size"]
    layers = {"embeddings.patch_embeddings.projection": (width, 3, patch, patch)}
    layers["layernorm"] = (width,)
    shapes = {"embeddings.cls_token": (1, 1, width), "embeddings.mask_token": (1, width)}
    shapes["embeddings.position_embeddings"] = (1, 10, width)
    for block in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{part}"] = (width, width)
        layers |= {f"{block}.mlp.fc1": (2 * width, width), f"{block}.mlp.fc2": (width, 2 * width)}
        for n in (1, 2):
            layers[f"{block}.norm{n}"] = shapes[f"{block}.layer_scale{n}.lambda1"] = (width,)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    return {name: random.normal(0, 0.4, shape).astype(np.float32) for name, shape in shapes.items()}


def write_dinov2(folder, config=None, tensors=None):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "config.json").write_text(json.dumps(CONFIG | (config or {})))
    safetensors.numpy.save_file(tensors or random_tensors(), Path(folder, "model.safetensors"))
    return str(Path(folder, "model.safetensors"))
