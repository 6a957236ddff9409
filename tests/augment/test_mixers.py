import dataclasses

import numpy as np
import pytest

from ensmix import InputError, load_config
from ensmix.augment import CAMixup, CutMix, Mixer
from ensmix.config.experiment import Experiment
from tests.batches import applied, batch_of
from tests.jobs import trainer_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class Swap(Mixer):
    """Takes no notice of `lam`."""

    gain: float = 1.0

    def mix(self, key, batch, partners, lam):
        return batch.replace(inputs=self.gain * partners.inputs, targets=partners.targets)


@pytest.mark.usefixtures("strict_dtypes")
def test_cutmix_pastes_one_box_and_mixes_the_targets_by_its_area():
    rows = 400
    images = np.broadcast_to(np.arange(rows).reshape(-1, 1, 1, 1, 1), (rows, 1, 24, 32, 3))
    mixed = applied(CutMix(), batch_of(images))
    pasted = mixed.inputs != images
    np.testing.assert_array_equal(mixed.inputs[pasted], np.roll(images, -1, axis=0)[pasted])
    box = pasted[:, 0, ..., 0]
    for covered in (box.any(axis=1), box.any(axis=2)):
        assert np.abs(np.diff(covered.astype(int), prepend=0, append=0)).sum(axis=1).max() == 2
    np.testing.assert_array_equal(box, box.any(axis=2)[:, :, None] & box.any(axis=1)[:, None])
    area = box.mean(axis=(1, 2))[:, None]
    expected = (1 - area) * np.eye(rows) + area * np.roll(np.eye(rows), -1, axis=0)
    np.testing.assert_allclose(mixed.targets[:, 0], expected, atol=1e-6)
    # The edges clip a side s to s - s^2 / 4 on average, and s^2 is uniform up to 1/2.
    side = np.sqrt(np.linspace(0, 0.5, 1000))
    assert area.mean() == pytest.approx(np.mean((side - side**2 / 4) ** 2), abs=0.015)


def test_a_gate_keeps_any_mixer_from_the_rows_for_which_it_is_off():
    images = np.arange(8.0).reshape(4, 2, 1)
    gate = np.array([[1, 0, 0, 1], [0, 1, 0, 0]], np.float32)
    mixed = applied(CAMixup(mixer=Swap()), batch_of(images), gate)
    expected = np.where(gate.T[..., None], np.roll(images, -1, axis=0), images)
    np.testing.assert_array_equal(mixed.inputs, expected)
    assert mixed.targets.argmax(axis=-1).T.tolist() == [[1, 1, 2, 0], [0, 2, 2, 3]]


@pytest.mark.parametrize("key", ["augment.camixup.mixer", "augment.camixup.mixer.name"])
def test_the_config_names_a_gates_mixer_and_sets_its_keys(key):
    config = load_config(
        "digits_camixup", {key: f"{__name__}:Swap", "augment.camixup.mixer.gain": "2"}
    )
    gate = Experiment.parse(config).make_augmentation().links["camixup"]
    assert gate == CAMixup(alpha=1, mixer=Swap(gain=2))


@pytest.mark.parametrize(
    ("experiment", "changes", "message"),
    [
        ("digits_camixup", {"mixer": "augmix"}, "choices are cutmix, mixup"),
        ("digits_camixup", {"mixer": "tests.outside:Poison"}, "subclass of ensmix.augment.Mixer"),
        ("digits_camixup", {"mixer.alpha": 1}, "Did you mean augment.camixup.alpha"),
        ("moons_erm", {"mixer": "cutmix"}, "CutMix works only on images"),
    ],
)
def test_a_mixer_that_cannot_work_is_refused(experiment, changes, message):
    keys = {f"augment.camixup.{key}": value for key, value in changes.items()}
    with pytest.raises(InputError, match=message):
        trainer_of(load_config(experiment, {"augment.chain": "camixup"} | keys))
