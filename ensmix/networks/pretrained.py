"""Pretrained weights for a `resnet` or a `vit`, read without PyTorch."""

import re
from typing import Any

import numpy as np
from flax.traverse_util import unflatten_dict

from ensmix.core.errors import InputError
from ensmix.core.types import PyTree
from ensmix.io import dinov2, model_files

_REMEDY = (
    "Give a DINOv2, such as facebook/dinov2-small, or a plain ResNet, as timm/resnet18.a1_in1k."
)
_PLAIN = re.compile(r"(tv_)?resnet(18|26|34|50|101|152|200)")
_LAYER = re.compile(r"(?:layer(\d+)\.(\d+)\.)?(conv|bn|downsample\.)(\d)\.(\w+)")
_OF_A_NORM = {
    "weight": ("params", "scale"),
    "bias": ("params", "offset"),
    "running_mean": ("batch_stats", "mean"),
    "running_var": ("batch_stats", "var"),
}


def variables(source: str) -> PyTree:
    """Reads the variables of a single network, without its head."""
    if dinov2.is_dinov2(source):
        return {"params": {"network": {"transformer": dinov2.parameters(source)}}}
    _check_plain_resnet(source)
    found = {}
    tensors = model_files.read_tensors(source, "layer1.0.conv1.weight")
    if any(name.endswith("embeddings.cls_token") for name in tensors):
        raise InputError(
            f"{source} may be a DINOv2. Call it model.safetensors, and put the config.json that "
            "Transformers saved with it in the same folder."
        )
    for name, array in tensors.items():
        if name.endswith("num_batches_tracked"):
            continue
        is_kernel, parts = array.ndim == 4, _LAYER.fullmatch(name)
        if not parts or not (is_kernel or parts[5] in _OF_A_NORM):
            raise InputError(f"{source} has {name}, which a ResNet does not. {_REMEDY}")
        group, block, kind, number, field = parts.groups()
        if group is None:
            layer: tuple[str, ...] = ("stem" if is_kernel else "stem_norm",)
        elif kind == "downsample.":
            layer = f"block_{int(group) - 1}_{block}", "shortcut" if is_kernel else "shortcut_norm"
        else:
            own = f"{'conv' if is_kernel else 'norm'}_{int(number) - 1}"
            layer = f"block_{int(group) - 1}_{block}", own
        collection, leaf = ("params", "kernel") if is_kernel else _OF_A_NORM[field]
        value = array.transpose(2, 3, 1, 0) if is_kernel else array
        found[collection, "network", *layer, leaf] = value.astype(np.float32)
    return unflatten_dict(found)


def network_section(source: str) -> dict[str, Any]:
    """Returns the config of the network that these weights are for."""
    layers = variables(source).get("params", {}).get("network", {})
    groups = [int(name.split("_")[1]) for name in layers if name.startswith("block_")]
    if "stem" not in layers or not groups:
        raise InputError(f"{source} has no conv1 and layer1. {_REMEDY}")
    return {
        "name": "resnet",
        "stem": "imagenet",
        "blocks": tuple(np.bincount(groups).tolist()),
        "width": layers["stem"]["kernel"].shape[-1],
        "bottleneck": "conv_2" in layers["block_0_0"],
    }


def _check_plain_resnet(source: str) -> None:
    """Many of timm's models have a ResNet's weights, but another norm or pooling."""
    if (config := model_files.read_config(source)) is None:
        return
    name = config.get("architecture") or config.get("model_type")
    faults = {
        f"it is a {name}": "architecture" not in config or not _PLAIN.fullmatch(str(name)),
        "its config.json changes the architecture": bool(config.get("model_args")),
        "it does not pool by the mean": config.get("global_pool", "avg") != "avg",
    }
    for fault in (fault for fault, is_so in faults.items() if is_so):
        raise InputError(f"ensmix cannot reproduce {source}: {fault}. {_REMEDY}")
