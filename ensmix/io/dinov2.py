"""Reads DINOv2 as the library Transformers saves it, into the layout of our `Transformer`."""

from typing import Any

import numpy as np

from ensmix.core.errors import InputError, some_of
from ensmix.io import model_files

_REMEDY = "Give a DINOv2 such as facebook/dinov2-small or facebook/dinov2-base."
# The keys that a config may leave out, with the only values that ensmix supports.
_REQUIRED = {
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-6,
    "num_channels": 3,
    "qkv_bias": True,
    "use_swiglu_ffn": False,
}
_SIZES = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
_SIZES |= {"mlp_ratio": 4, "patch_size": 14, "image_size": 224}


def is_dinov2(source: str) -> bool:
    return (model_files.read_config(source) or {}).get("model_type") == "dinov2"


def architecture(source: str) -> dict[str, int]:
    """Returns the transformer's sizes. Refuses a model that ensmix would not reproduce."""
    config = _SIZES | _REQUIRED | (model_files.read_config(source) or {})
    for key, value in {"model_type": "dinov2", **_REQUIRED}.items():
        if config.get(key) != value:
            raise InputError(
                f"The config.json of {source} has {key} = {config.get(key)!r}, and ensmix "
                f"computes only with {value!r}. {_REMEDY}"
            )
    sizes: dict[str, Any] = {key: config[key] for key in _SIZES}
    return {
        "width": sizes["hidden_size"],
        "depth": sizes["num_hidden_layers"],
        "heads": sizes["num_attention_heads"],
        "hidden": int(sizes["hidden_size"] * sizes["mlp_ratio"]),
        "patch": sizes["patch_size"],
        "grid": sizes["image_size"] // sizes["patch_size"],
    }


def parameters(source: str) -> dict[str, Any]:
    sizes, tensors = architecture(source), model_files.read_tensors(source, "embeddings.cls_token")
    width, hidden, patch, grid = (sizes[key] for key in ("width", "hidden", "patch", "grid"))

    def take(name: str, *shape: int) -> np.ndarray:
        if name not in tensors or tensors[name].shape != shape:
            raise InputError(f"{source} has no {name} of shape {shape}. {_REMEDY}")
        return tensors.pop(name).astype(np.float32, copy=False)

    def dense(inputs: int, outputs: int, *names: str) -> dict[str, np.ndarray]:
        kernels = [take(f"{name}.weight", outputs, inputs).T for name in names]
        biases = [take(f"{name}.bias", outputs) for name in names]
        return {"kernel": np.concatenate(kernels, axis=1), "bias": np.concatenate(biases)}

    def norm(name: str) -> dict[str, np.ndarray]:
        return {"scale": take(f"{name}.weight", width), "bias": take(f"{name}.bias", width)}

    def block(name: str) -> dict[str, Any]:
        joined = (f"{name}.attention.attention.{part}" for part in ("query", "key", "value"))
        return {
            "norm_0": norm(f"{name}.norm1"),
            "qkv": dense(width, width, *joined),
            "out": dense(width, width, f"{name}.attention.output.dense"),
            "gain_0": take(f"{name}.layer_scale1.lambda1", width),
            "norm_1": norm(f"{name}.norm2"),
            "up": dense(width, hidden, f"{name}.mlp.fc1"),
            "down": dense(hidden, width, f"{name}.mlp.fc2"),
            "gain_1": take(f"{name}.layer_scale2.lambda1", width),
        }

    places = take("embeddings.position_embeddings", 1, 1 + grid**2, width)[0]
    kernel = take("embeddings.patch_embeddings.projection.weight", width, 3, patch, patch)
    found = {
        "class_token": take("embeddings.cls_token", 1, 1, width)[0, 0] + places[0],
        "positions": places[1:].reshape(grid, grid, width),
        "patches": {
            "kernel": kernel.transpose(2, 3, 1, 0).reshape(-1, width),
            "bias": take("embeddings.patch_embeddings.projection.bias", width),
        },
        **{f"block_{n}": block(f"encoder.layer.{n}") for n in range(sizes["depth"])},
        "norm": norm("layernorm"),
    }
    if unused := sorted(tensors.keys() - {"embeddings.mask_token"}):  # Used only in pretraining.
        raise InputError(f"{source} has {some_of(unused, 2)}, which DINOv2 does not. {_REMEDY}")
    return found
