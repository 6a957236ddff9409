"""The recipes of `ensmix fit`. docs/results.md says what they reach."""

from typing import Any

from ensmix.recipes.common import SMALL
from ensmix.recipes.fine_tuning import fine_tuned_network

DINOV2_SIDE = 168
FOLDS_OF_BURSTS = 10
"""With fewer, a fold would take too many of the few scenes of a class away from training."""
_DAMAGED = 300
_CALIBRATION_IMAGES = 300
_HEAD_BATCH, _HEAD_STEPS = 128, 200


def frozen(weights: str, size: int, train_count: int) -> dict[str, Any]:
    """Configures a small network on each of DINOv2's tokens. Only the test split is held out."""
    epochs = round(_HEAD_STEPS / max(1, train_count // _HEAD_BATCH))
    l2 = round(2.5e-3 * min(1, (1000 / train_count) ** 0.5), 6)
    nothing_held_out = {"validation_share": 0, "calibration_share": 0, "keeps_validation": False}
    return {
        "data": {"name": "photos", "size": size, "normalise": "imagenet"} | nothing_held_out,
        "encoder": {"name": "dinov2", "weights": weights},
        "network": {"name": "mlp", "widths": (256,)},
        "ensemble": {"name": "by_part", "size": 8},
        "augment": {"chain": ("label_smoothing",)},
        # Where photos are much alike, their vectors' entries move together, and this rate diverges.
        "optimizer": {"name": "sgd", "learning_rate": 0.2, "l2": l2, "clip_norm": 4},
        "schedule": {"name": "linear_decay", "warmup": 0.05},
        "train": {"epochs": max(15, epochs), "batch_size": _HEAD_BATCH, "folds": 5},
        "predictor": {
            "name": "calibrated",
            "inner": {"name": "stacked", "inner": {"name": "distance"}},
        },
        "evaluate": {"batch_size": 8},
        "damage": {"size": _DAMAGED},
    }


def fine_tuned_vit(weights: str, size: int, flip: bool, train_count: int) -> dict[str, Any]:
    """Configures two rank-1 members on a DINOv2, with AugMix and CAMixup."""
    recipe = _fine_tuning_recipe(weights, size, flip, train_count, images_seen=7_000)
    return recipe | {
        "augment": recipe["augment"] | {"chain": ("resized_crop", "augmix", "camixup")},
        "predictor": _predictor_section(mirror=False),
        "runtime": {"checkpoint_seconds": 120},
    }


def fine_tuned_resnet(weights: str, size: int, flip: bool, train_count: int) -> dict[str, Any]:
    """Configures two rank-1 members on a ResNet, with CAMixup."""
    return _fine_tuning_recipe(weights, size, flip, train_count, images_seen=8_500)


def from_scratch(size: int, flip: bool, train_count: int) -> dict[str, Any]:
    """Configures a BatchEnsemble of four small networks, with CAMixup."""
    crop = {"padding": max(1, size // 16), "fill": "reflect", "flip": flip}
    return SMALL | {
        "data": _data_section(size, train_count),
        "network": {"name": "whitened_net", "widths": (64, 128, 128)[: 2 + (size >= 64)]},
        "ensemble": {"sampler": "dealt", "sync_batch_norm": True},
        "augment": {"chain": ("crop_flip", "camixup"), "crop_flip": crop},
        "train": {"epochs": min(max(round(200_000 / train_count), 10), 60), "batch_size": 128},
        "predictor": _predictor_section(mirror=flip),
        "damage": {"size": _DAMAGED},
    }


def side_for(median_side: float, *, is_pretrained: bool) -> int:
    """A pretrained ResNet gains from enlarged images; a small network does not."""
    if is_pretrained:
        return 128 if median_side < 192 else 192
    return 32 if median_side < 64 else 64


def _fine_tuning_recipe(
    weights: str, size: int, flip: bool, train_count: int, *, images_seen: int
) -> dict[str, Any]:
    epochs = min(max(round(images_seen / train_count), 4), 30)
    return fine_tuned_network(weights) | {
        "data": _data_section(size, train_count) | {"normalise": "imagenet"},
        "ensemble": {"size": 2, "sampler": "dealt"},
        "augment": {
            "chain": ("resized_crop", "camixup"),
            "resized_crop": {"least_area": 0.8, "flip": flip},
            "camixup": {"alpha": 0.1},
        },
        "schedule": {"name": "linear_decay", "warmup": 0.1},
        "train": {"epochs": epochs, "batch_size": 32, "start_from": weights},
        "predictor": _predictor_section(mirror=flip),
        "evaluate": {"batch_size": 16},
        "damage": {"size": _DAMAGED},
    }


def _data_section(size: int, train_count: int) -> dict[str, Any]:
    """Aims for `_CALIBRATION_IMAGES`, since most draws of far fewer would promise nothing."""
    share = round(min(max(_CALIBRATION_IMAGES / train_count, 0.12), 0.25), 2)
    return {"name": "photos", "size": size, "calibration_share": share}


def _predictor_section(*, mirror: bool) -> dict[str, Any]:
    inner = {"name": "distance"}
    return {"name": "calibrated", "inner": {"name": "mirror", "inner": inner} if mirror else inner}
