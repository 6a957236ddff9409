"""ImageNet, which the calibration paper names as its next step. It gives no recipe for it."""

from ml_collections import ConfigDict

from ensmix.config.overrides import apply_overrides
from ensmix.core.component import UsualNumber
from ensmix.recipes.common import FITTED, GPU, SMALL, at_scale


def imagenet(scale: str = "paper") -> ConfigDict:
    """Configures a BatchEnsemble of four ResNet-50s, on 1.5 times the usual schedule."""
    data = {"name": "tfds", "dataset": "imagenet2012", "size": 256, "validation_size": 25_000}
    members = {"size": 4, "random_sign_init": UsualNumber(-0.75), "sync_batch_norm": True}
    full = {
        "data": data | {"hold_out": "if_needed"},
        "network": {
            "name": "resnet",
            "blocks": (3, 4, 6, 3),
            "bottleneck": True,
            "stem": "imagenet",
        },
        "ensemble": members,
        "augment": {"chain": ("resized_crop",), "resized_crop": {"size": 224}},
        "optimizer": {"name": "sgd", "learning_rate": 0.1, "l2": 5e-5},
        "schedule": {"name": "step_decay", "warmup": 5 / 135, "milestones": (1 / 3, 2 / 3, 8 / 9)},
        "train": {"epochs": 135, "batch_size": 256, "dtype": "bfloat16"},
        "evaluate": {"batch_size": 256},
    }
    small = SMALL | {
        "data": data | {"size": 32, "validation_size": 5000, "train_size": 50_000},
        "ensemble": members | {"sampler": "dealt"},
    }
    like_cifar = {
        "data": small["data"],
        "augment": {"chain": ("crop_flip",), "crop_flip": {"padding": 4}},
        "train": {"batch_size": 128},
    }
    smoke = {
        "data.size": 40,
        "data.validation_size": 32,
        "data.train_size": 64,
        "data.test_size": 32,
        "network.blocks": (1, 1),
        "network.width": 4,
        "augment.resized_crop.size": 32,
        "train.epochs": 2,
        "train.batch_size": 16,
        "evaluate.batch_size": 16,
    }
    return at_scale(
        scale,
        paper=full,
        cpu=small,
        fitted=apply_overrides(small, FITTED),
        gpu=apply_overrides(full | like_cifar, GPU),
        smoke=apply_overrides(full, smoke),
    )
