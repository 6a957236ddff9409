import numpy as np
import pytest

from ensmix import InputError, load_config, recipes
from ensmix.config.experiment import Experiment
from ensmix.config.identity import training_keys
from ensmix.ensembles import Deep
from ensmix.losses.base import CrossEntropy
from ensmix.networks import MLP
from tests.batches import batch_of

PADDING = {"augment.crop_flip.padding": 2}
DROPS = {"schedule.milestones": [0.4, 0.8, 1]}
GROUPS = {"ensemble.norm_groups": 8}
DEEP = {"ensemble.average_losses": True, "ensemble.sampler": "tiled"}
AUGMIX = {
    "augment.augmix.policy": "randaugment",
    "augment.augmix.concentration": 0.5,
    "augment.augmix.clean_member": True,
}


@pytest.mark.parametrize(
    ("experiment", "changes"),
    [
        ("cifar10_camixup1", PADDING | DROPS),
        ("cifar10_camixup1:smoke", PADDING | DROPS | GROUPS),
        (
            "cifar100_caugmixup:smoke",
            PADDING | DROPS | AUGMIX,
        ),  # Its SyncEnsemble BN spans all cores.
        ("cifar10_de_augmix", PADDING | DEEP | AUGMIX),
        ("digits_be", {}),
    ],
)
def test_the_authors_preset_changes_just_their_choices(experiment, changes):
    own, theirs = (load_config(experiment, {"preset": name}) for name in ("none", "authors"))
    assert own == load_config(experiment)
    assert recipes.as_the_authors(own).to_dict() == theirs.to_dict()
    assert training_keys(Experiment.parse(theirs)) == training_keys(Experiment.parse(own)) | changes


def test_other_overrides_win_over_the_preset():
    config = load_config("cifar10_be", {"augment.crop_flip.padding": 3, "preset": "authors"})
    assert config.augment.crop_flip.padding == 3
    with pytest.raises(InputError, match="Unknown preset"):
        load_config("cifar10_be", {"preset": "author"})


def test_a_deep_ensemble_can_average_its_losses():
    logits = np.zeros((4, 3, 4), np.float32)
    loss = Deep(MLP(), 4, size=3, average_losses=True).loss(
        {}, logits, batch_of(logits), CrossEntropy()
    )
    assert loss == pytest.approx(np.log(4))
