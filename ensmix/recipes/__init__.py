"""The shared starting points of experiment files, at each scale.

paper   The paper's network and schedule.
cpu     A small network on all the data, in minutes on two cores.
fitted  That network on 5,000 images until it fits them: overconfident, as the paper's is.
gpu     The paper's recipe in bfloat16 on a smaller Wide ResNet, in minutes on one GPU.
smoke   A few steps on a few images.
"""

from ensmix.recipes.calibration import (
    as_the_authors,
    cifar10,
    cifar100,
    deep_ensemble,
    digits,
    paper_row,
)
from ensmix.recipes.common import SCALES, add_augmentation
from ensmix.recipes.ensemble_view import cifar5, moons, paper_column
from ensmix.recipes.fine_tuning import pretrained
from ensmix.recipes.large import imagenet

__all__ = [
    "SCALES",
    "add_augmentation",
    "as_the_authors",
    "cifar5",
    "cifar10",
    "cifar100",
    "deep_ensemble",
    "digits",
    "imagenet",
    "moons",
    "paper_column",
    "paper_row",
    "pretrained",
]
