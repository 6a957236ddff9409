"""A BatchEnsemble that starts from pretrained weights."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ensmix.config.overrides import apply_overrides
from ensmix.io import dinov2, model_files
from ensmix.io.paths import PathLike
from ensmix.networks import pretrained as resnets
from ensmix.recipes.common import at_scale


def pretrained(weights: PathLike, path: PathLike, scale: str = "paper") -> ConfigDict:
    """Configures a BatchEnsemble that fine-tunes a ResNet or a DINOv2 on the photos at `path`.

    Args:
        weights: A name on the Hugging Face hub, or a `.safetensors` file.
        path: Class folders, a CSV or an `.npz`, as `ensmix fit` takes them.
        scale: One of `SCALES`. It sets the side of the images, the members and the epochs.
    """
    source = model_files.source_of(weights)
    photos = {"name": "photos", "path": str(Path(path).expanduser().absolute())}
    small = fine_tuned_network(source) | {
        "data": photos | {"size": 128, "validation_share": 0.1, "calibration_share": 0},
        "ensemble": {"size": 2, "sampler": "dealt"},
        "augment": {"chain": ("resized_crop",), "resized_crop": {"least_area": 0.8}},
        "schedule": {"name": "linear_decay", "warmup": 0.1},
        "train": {"epochs": 6, "batch_size": 32, "start_from": source},
        "evaluate": {"batch_size": 32},
    }
    large = {
        "data.size": 224,
        "ensemble.size": 4,
        "ensemble.sampler": "tiled",
        "train.batch_size": 64,
    }
    return at_scale(
        scale,
        paper=apply_overrides(small, large | {"train.epochs": 30}),
        gpu=apply_overrides(small, large | {"train.epochs": 15, "train.dtype": "bfloat16"}),
        cpu=small,
        fitted=apply_overrides(small, {"train.epochs": 20}),
        smoke=apply_overrides(small, {"data.size": 32, "train.epochs": 1, "train.batch_size": 16}),
    )


def fine_tuned_network(weights: str) -> dict[str, Any]:
    """Returns the network and the optimizer that suit these weights.

    A ResNet's first group of blocks stays frozen, and so do two thirds of a DINOv2's blocks.
    """
    if not dinov2.is_dinov2(weights):
        return {
            "network": resnets.network_section(weights) | {"frozen_groups": 1},
            "optimizer": {"name": "adamw", "learning_rate": 2e-3, "head_boost": 5},
        }
    sizes = dinov2.architecture(weights)
    return {
        "network": {"name": "vit", **sizes, "frozen_blocks": sizes["depth"] * 2 // 3},
        "optimizer": {"name": "adamw", "learning_rate": 1e-4, "weight_decay": 0, "head_boost": 30},
    }
