import sys
from pathlib import Path

import jax.numpy as jnp
import pytest

from ensmix import InputError, load_config
from ensmix.config.experiment import Experiment
from ensmix.config.values import config_fields
from ensmix.core.context import Context
from ensmix.ensembles.batch_ensemble import BatchEnsemble


def test_it_gives_back_the_config_that_it_was_parsed_from():
    config = load_config("cifar5_weighted1:cpu")
    experiment = Experiment.parse(config)
    assert experiment.to_config() == config
    assert [part.name for part in experiment.predictor.parts()] == [
        "weighted",
        "tt_mixup",
        "members",
    ]
    experiment.to_dict()["train"]["epochs"] = 0
    assert experiment.train.epochs == config.train.epochs


def test_a_stored_one_imports_a_class_only_when_it_is_made_or_changed(monkeypatch):
    Path("marks_its_import.py").write_text("open('imported', 'w').close()")
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path.cwd())])
    stored = Experiment.stored({"optimizer": {"name": "marks_its_import:Gone", "rate": 1}})
    changed = stored.changed({"predictor.name": "mirror", "train.epochs": "3"})
    assert (changed.train.epochs, changed.optimizer) == (3, stored.optimizer)
    assert not Path("imported").exists()
    with pytest.raises(InputError, match="has no class 'Gone'"):
        stored.changed({"optimizer.rate": 2})


def test_derived_fields_are_filled_in_and_are_no_keys_even_in_a_subclass():
    class InHalves(BatchEnsemble):
        dtype: object = jnp.float16

    assert config_fields(InHalves).keys() == config_fields(BatchEnsemble).keys()
    with pytest.raises(InputError, match=r"Unknown config key ensemble\.num_outputs"):
        Experiment.parse({"ensemble": {"num_outputs": 3}})
    experiment = Experiment.parse({"train": {"dtype": "bfloat16"}, "network": {"name": "mlp"}})
    ensemble = experiment.make_ensemble(Context(), 7)
    assert (ensemble.num_outputs, ensemble.dtype) == (7, jnp.bfloat16)
    assert ensemble.network.widths == (64, 64)
