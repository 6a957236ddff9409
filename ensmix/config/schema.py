"""The sections of a config, and the keys that belong to no component."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from annotated_types import Interval

from ensmix.augment import Augmentation
from ensmix.config.spec import DEFAULTS, Spec, built_in
from ensmix.config.values import as_section, validate_value
from ensmix.core.component import Count, NonNegative, Positive, PositiveInt, Seed
from ensmix.core.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class TopLevel:
    name: str = "experiment"
    """By default, the experiment file's name."""
    scale: str = "paper"
    """The scale that the experiment file was asked for."""
    seed: Seed = 0
    """Decides the initial weights, the order of the data and every augmentation."""
    paper: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The figures that a paper gives for this experiment."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainSettings:
    epochs: PositiveInt = 10
    """Passes over the training split."""
    batch_size: PositiveInt = 128
    """Distinct examples a step, over all devices."""
    accumulate: PositiveInt = 1
    """Split each step into this many passes, to save memory. Batch norm sees one at a time."""
    dtype: Literal["float32", "bfloat16"] = "float32"
    """The activations' type. Weights, statistics and logits stay in float32."""
    start_from: str | None = None
    """Weights for every member: a run, or a ResNet or DINOv2 as hf:NAME or FILE.safetensors."""
    shared_epochs: Count = 0
    """First train one network for this long, and start every member from it."""
    folds: Literal[0] | Annotated[int, Interval(ge=2, le=100)] = 0
    """Train again without each of this many folds, so calibration needs no split of its own."""
    adapt_parts: PositiveInt = 1
    """A method that adapts sees one of this many parts of the validation split, in turn."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluateSettings:
    batch_size: PositiveInt = 128
    """Rows that go through the model at once. An input is as many as its predictor has passes."""
    save_logits: bool = False
    """Add the members' logits to every saved prediction. It takes one more pass over the inputs."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RuntimeSettings:
    devices: PositiveInt | None = None
    """How many devices to use; by default, all."""
    deterministic: bool = False
    """On a GPU, train with operations that give the same bits in every run. They may be slower."""
    checkpoint_seconds: NonNegative | None = None
    """An epoch ends with a checkpoint if the last is this old; by default, a second for each MB."""
    mid_epoch_checkpoint_seconds: NonNegative = 600.0
    """Any other step ends with a checkpoint if the last is this old."""
    validate_every: PositiveInt = 1
    """Validate after every so many epochs and the last. A method may adapt after each."""
    stream: bool | None = None
    """Decode images at every step, and never hold them all; by default, above 1 GiB of them."""
    workers: PositiveInt | None = None
    """Threads that read streamed images in each process; by default one a core, up to 32."""
    profile_steps: Count = 0
    """Trace this many steps, after the first few, into the run's `tensorboard` folder."""
    memory_limit_gb: Positive | None = None
    """Refuse a step that needs more on one device; by default, more than is free."""


def fixed_sections() -> dict[str, type]:
    """Returns the class of each section whose keys do not depend on a name."""
    evaluators = built_in("evaluator")
    return {
        "train": TrainSettings,
        "evaluate": EvaluateSettings,
        **evaluators,
        "runtime": RuntimeSettings,
    }


def section_names() -> list[str]:
    return [*DEFAULTS, "augment", *fixed_sections()]


def link_key(name: str) -> str:
    """Returns an augmentation's config key: mixup for "mixup", and cut_out for "mine:CutOut"."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name.rpartition(":")[2]).lower()


def validate_chain(value: Any) -> tuple[str, ...]:
    return validate_value(value, tuple[str, ...], "augment.chain")


def links_of(config: Mapping[str, Any]) -> dict[str, Spec[Augmentation]]:
    """Returns the augmentations, in order, by their keys."""
    section = as_section(config.get("augment", {}), "augment")
    links: dict[str, Spec[Augmentation]] = {}
    for name in validate_chain(section.get("chain", ())):
        if (key := link_key(name)) in links:
            raise InputError(f"augment.chain has {key} twice. Name each augmentation once.")
        path = f"augment.{key}"
        links[key] = Spec("augment", name, as_section(section.get(key, {}), path), path)
    for key in section.keys() - {"chain", *links}:
        raise InputError(f"augment.{key} is set, but is not in augment.chain. Add or remove it.")
    return links
