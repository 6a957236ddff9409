"""The recipes of the calibration paper, and of the demo."""

from typing import Any

from ml_collections import ConfigDict

from ensmix.config.experiment import locked
from ensmix.config.overrides import apply_overrides
from ensmix.core.component import UsualNumber
from ensmix.recipes.common import FITTED, GPU, SMALL, at_scale, complete_config

_SMALL_ENSEMBLE = {"size": 4, "sampler": "dealt", "sync_batch_norm": True}


def cifar10(scale: str = "paper") -> ConfigDict:
    """Configures a BatchEnsemble of four on CIFAR-10, with crops and flips."""
    return _cifar("cifar10", scale, l2=1e-4, random_sign_init=-0.5, sync_batch_norm=False)


def cifar100(scale: str = "paper") -> ConfigDict:
    """Configures a BatchEnsemble of four on CIFAR-100, with crops and flips."""
    return _cifar("cifar100", scale, l2=3e-4, random_sign_init=-0.75, sync_batch_norm=True)


def deep_ensemble(config: ConfigDict) -> ConfigDict:
    """Gives a CIFAR recipe four separate networks, each trained as a single one would be."""
    changes: dict[str, Any] = {"ensemble.name": "deep"}
    if config.scale in ("paper", "gpu"):
        changes |= {
            "train.epochs": 200 if config.scale == "paper" else 64,  # Four fifths of the recipe's.
            "train.batch_size": 512,
            "optimizer.learning_rate": 0.4,
            "optimizer.l2": 2e-4,
            "schedule.warmup": 1 / 200,
            "schedule.milestones": (60 / 200, 120 / 200, 160 / 200),
            "schedule.factor": 0.2,
        }
    return complete_config(apply_overrides(config.to_dict(), changes), config.scale)


def as_the_authors(config: ConfigDict) -> ConfigDict:
    """Applies `--config.preset=authors` to a config. Call it after adding the augmentations."""
    return complete_config(apply_overrides(config.to_dict(), {"preset": "authors"}), config.scale)


def digits(scale: str = "paper") -> ConfigDict:
    """Configures a BatchEnsemble of four on scikit-learn's digits. Only "smoke" is smaller."""
    recipe = {
        "data": {"name": "digits", "validation_size": 250},
        "network": {"name": "convnet", "widths": (16, 24), "stem_size": 3, "stem_stride": 1},
        "ensemble": _SMALL_ENSEMBLE,
        "augment": {"chain": ("crop_flip",), "crop_flip": {"padding": 1, "flip": False}},
        "optimizer": {"name": "sgd", "learning_rate": 0.15, "l2": 2.5e-4},
        "schedule": {"name": "linear_decay"},
        "train": {"epochs": 30, "batch_size": 64},
    }
    smoke = {"data.train_size": 256, "train.epochs": 2}
    return complete_config(apply_overrides(recipe, smoke if scale == "smoke" else {}), scale)


def paper_row(
    table: str,
    ensemble: tuple[float, float, float, float],
    individual: tuple[float, float, float, float] | None = None,
    class_accuracy: tuple[float, ...] = (),
) -> ConfigDict:
    """Records a paper's accuracy, ECE, cA and cE. It takes percentages, and keeps fractions."""
    names = ("accuracy", "ece", "corrupted_accuracy", "corrupted_ece")
    row: dict[str, Any] = {"table": table}
    for view, percents in {"ensemble": ensemble, "individual": individual}.items():
        if percents is not None:
            row[view] = {n: round(p / 100, 6) for n, p in zip(names, percents, strict=True)}
    if class_accuracy:
        row["class_accuracy"] = tuple(round(percent / 100, 6) for percent in class_accuracy)
    return locked(row)


def _cifar(
    name: str, scale: str, *, l2: float, random_sign_init: float, sync_batch_norm: bool
) -> ConfigDict:
    # Table 3 of the calibration paper. Its 64 x 8 rows are 128 images, given to all 4 members.
    table_3 = {
        "data": {"name": name, "validation_size": 2500, "hold_out": "if_needed"},
        "network": {"name": "wide_resnet", "depth": 28, "width": 10},
        "ensemble": {
            "size": 4,
            "sampler": "tiled",
            "random_sign_init": UsualNumber(random_sign_init),
            "sync_batch_norm": sync_batch_norm,
        },
        "augment": {"chain": ("crop_flip",), "crop_flip": {"padding": 4}},
        "optimizer": {"name": "sgd", "learning_rate": 0.1, "momentum": 0.9, "l2": l2},
        "schedule": {
            "name": "step_decay",
            "warmup": 1 / 250,
            "milestones": (80 / 250, 160 / 250, 200 / 250),
            "factor": 0.1,
        },
        "train": {"epochs": 250, "batch_size": 128},
        "shift": {"source": "published"},
    }
    small = SMALL | {
        "data": {"name": name, "validation_size": 2500},
        "ensemble": _SMALL_ENSEMBLE,
        "shift": {"source": "generated", "size": 1000},
    }
    smoke = {
        "data.hold_out": "always",
        "data.validation_size": 100,
        "data.train_size": 64,
        "data.test_size": 100,
        "network.depth": 10,
        "network.width": 1,
        "train.epochs": 2,
        "train.batch_size": 16,
        "evaluate.batch_size": 20,
        "shift.source": "generated",
        "shift.size": 4,
    }
    return at_scale(
        scale,
        paper=table_3,
        cpu=small,
        fitted=apply_overrides(small, FITTED),
        gpu=apply_overrides(table_3, GPU | {"shift.source": "generated", "shift.size": 1000}),
        smoke=apply_overrides(table_3, smoke),
    )
