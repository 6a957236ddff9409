"""A config, parsed. Every public function turns its config into one of these, once."""

import copy
import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax.numpy as jnp
import yaml
from ml_collections import ConfigDict

from ensmix.augment import Augmentation
from ensmix.augment.chain import Chain
from ensmix.averaging import Averaging
from ensmix.averaging.base import NoAveraging
from ensmix.config.overrides import apply_overrides
from ensmix.config.schema import (
    EvaluateSettings,
    RuntimeSettings,
    TopLevel,
    TrainSettings,
    fixed_sections,
    links_of,
    section_names,
)
from ensmix.config.spec import DEFAULTS, Spec, built_in
from ensmix.config.values import as_section, config_fields, to_dicts, validate_section
from ensmix.core.component import Usual, UsualNumber, UsualText
from ensmix.core.context import Context
from ensmix.core.errors import InputError
from ensmix.data.source import DataSettings, Source
from ensmix.encoders import Encoder
from ensmix.encoders.base import NoEncoder
from ensmix.ensembles import Ensemble
from ensmix.evaluators.base import Evaluator
from ensmix.losses import Loss
from ensmix.networks import Network
from ensmix.objectives import Objective
from ensmix.optim import Optimizer, Schedule
from ensmix.predictors import Predictor

# Factors far from 1, or inputs on another scale, would undo what the weights know.
_FOR_A_START = {"random_sign_init": -0.02, "mean_spread": 0.02, "normalise": "start"}

# A `ConfigDict` prints itself as YAML.
yaml.add_representer(UsualNumber, lambda dumper, value: dumper.represent_float(float(value)))
yaml.add_representer(UsualText, lambda dumper, value: dumper.represent_str(str(value)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Experiment(TopLevel):
    data: Spec[Source]
    encoder: Spec[Encoder]
    network: Spec[Network]
    ensemble: Spec[Ensemble]
    loss: Spec[Loss]
    objective: Spec[Objective]
    optimizer: Spec[Optimizer]
    schedule: Spec[Schedule]
    averaging: Spec[Averaging]
    predictor: Spec[Predictor]
    augment: Mapping[str, Spec[Augmentation]]
    train: TrainSettings
    evaluate: EvaluateSettings
    runtime: RuntimeSettings
    evaluators: Mapping[str, Evaluator]
    given_keys: frozenset[str] = dataclasses.field(default=frozenset(), compare=False)
    """The dotted keys that overrides set, as far as that is known. It is not stored."""

    @classmethod
    def parse(cls, config: ConfigDict | Mapping[str, Any]) -> Self:
        """Checks every key, and gives those that are missing their defaults."""
        experiment = cls.stored(to_dicts(config)).map_specs(Spec.checked)
        try:
            json.dumps(experiment.to_dict())
        except TypeError as error:
            raise InputError(
                f"The config cannot be stored: {error}. Use only numbers, text, booleans and "
                "tuples."
            ) from error
        return experiment.map_specs(_for_a_start) if experiment.train.start_from else experiment

    @classmethod
    def stored(cls, config: Mapping[str, Any]) -> Self:
        """Parses without importing any component, so a run opens without its maker's classes."""
        names = section_names()
        loose = {key: value for key, value in config.items() if key not in names}
        for key, value in loose.items():
            if key != "paper" and isinstance(value, Mapping):
                raise InputError(f"Unknown config section {key}. Use one of {', '.join(names)}.")
        sections: dict[str, Any] = {
            family: Spec.of_section(family, config.get(family, {})) for family in DEFAULTS
        }
        for name, kind in fixed_sections().items():
            given = as_section(config.get(name, {}), name)
            sections[name] = kind(**validate_section(kind, given, f"{name}."))
        evaluators = {name: sections.pop(name) for name in built_in("evaluator")}
        top_level = validate_section(TopLevel, loose, "")
        return cls(**top_level, **sections, augment=links_of(config), evaluators=evaluators)

    def changed(self, overrides: Mapping[str, Any]) -> Self:
        """Sets dotted keys. It imports only the components of the sections that they are in."""
        touched = {key.partition(".")[0] for key in overrides}
        new = self.stored(apply_overrides(self.to_dict(), overrides))
        kept = {name: getattr(self, name) for name in {*DEFAULTS, "augment"} - touched}
        new = new.map_specs(lambda spec: spec.checked() if spec.family in touched else spec)
        return dataclasses.replace(new, **kept)

    def map_specs(self, function: Callable[[Spec], Spec]) -> Self:
        specs = {family: function(getattr(self, family)) for family in DEFAULTS}
        links = {key: function(link) for key, link in self.augment.items()}
        changes: dict[str, Any] = {**specs, "augment": links}
        return dataclasses.replace(self, **changes)

    @property
    def data_settings(self) -> DataSettings:
        """The data source or, if its class is not at hand, the keys that all sources share."""
        try:
            return self.data.make()
        except InputError:
            shared = config_fields(DataSettings).keys() & self.data.keys.keys()
            return DataSettings(**{key: self.data.keys[key] for key in shared})

    @property
    def needs_validation(self) -> bool:
        """Whether an augmentation adapts to the validation split."""
        return self.make_augmentation().needs_validation

    @property
    def uses_average(self) -> bool:
        """Whether it predicts with the average of its weights. It imports no component."""
        return self.averaging.keys.get("use") == "average"

    def make_augmentation(self, context: Context | None = None) -> Chain:
        return Chain({key: link.make(context) for key, link in self.augment.items()})

    def make_encoder(self) -> Encoder | None:
        encoder = self.encoder.make()
        return None if isinstance(encoder, NoEncoder) else encoder

    def make_ensemble(self, context: Context, num_outputs: int) -> Ensemble:
        network, dtype = self.network.make(context), jnp.dtype(self.train.dtype)
        return self.ensemble.make(
            dataclasses.replace(context, network=network, num_outputs=num_outputs, dtype=dtype)
        )

    def make_averaging(self, context: Context) -> Averaging | None:
        averaging = self.averaging.make(context)
        return None if isinstance(averaging, NoAveraging) else averaging

    def make_predictor(self) -> Predictor:
        if (link := self.augment.get("crop_flip")) is None or link.name != "crop_flip":
            return self.predictor.make()
        crop = link.checked().keys
        trained_crop = crop["padding"], crop["fill"], crop["flip"]
        return self.predictor.make(Context(trained_crop=trained_crop))

    def to_dict(self) -> dict[str, Any]:
        """Returns the config that parses to this experiment."""
        config = {key: getattr(self, key) for key in config_fields(TopLevel)}
        config |= {family: getattr(self, family).to_dict() for family in DEFAULTS}
        config["augment"] = {"chain": tuple(link.name for link in self.augment.values())}
        config["augment"] |= {key: dict(link.keys) for key, link in self.augment.items()}
        for name in fixed_sections():
            config[name] = vars(self.evaluators.get(name) or getattr(self, name))
        return copy.deepcopy(config)

    def to_config(self) -> ConfigDict:
        return locked(self.to_dict())


def _for_a_start(spec: Spec) -> Spec:
    """Replaces the values that suit only training from scratch, unless the user chose them."""
    new = {
        key: value for key, value in _FOR_A_START.items() if isinstance(spec.keys.get(key), Usual)
    }
    return dataclasses.replace(spec, keys={**spec.keys, **new})


def locked(config: Mapping[str, Any]) -> ConfigDict:
    # Types are left to the parser, whose messages name the key.
    return ConfigDict(config, type_safe=False).lock()
