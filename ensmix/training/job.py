"""A setup whose step is compiled, and whose examples are ready to be fed to it."""

import dataclasses
import functools
from collections.abc import Callable, Generator, Mapping

import jax
import numpy as np

from ensmix.core.dataset import LazyImages, Split
from ensmix.core.errors import InputError
from ensmix.core.types import Examples
from ensmix.io.console import logger
from ensmix.metrics import LabelledPredictions
from ensmix.predictors.members import Members
from ensmix.runtime import memory
from ensmix.runtime.devices import Devices
from ensmix.runtime.feed import Feed, read_all
from ensmix.runtime.inference import HeldBatches, with_labels
from ensmix.runtime.tuning import compiler_options
from ensmix.training.setup import Setup, smaller_hint
from ensmix.training.trainer import PackedState, Trainer

_MOST_BYTES_HELD = 2**30
_READ_EACH_EPOCH = ("train", "validation")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job:
    setup: Setup
    step: jax.stages.Compiled
    """`Trainer.packed_step` for these devices. It consumes the state that it is given."""
    epoch_summary: jax.stages.Wrapped
    splits: Mapping[str, Split]
    """The training and validation splits as the members get them: decoded, or as vectors."""
    feed: Feed
    rows_at: Callable[[int], np.ndarray]
    """Gives the rows of the training split that a step takes."""
    validation_batches: HeldBatches | None
    """The validation inputs, if the devices have room to keep them."""

    def examples(self, step: int) -> Examples:
        return self.feed(self.rows_at(step))

    def batches(self, steps: range) -> Generator[Examples, None, None]:
        """Yields the `examples` of each step. Streamed ones are read ahead."""
        return self.feed.batches(self.rows_at, steps)

    def validate(self, state: PackedState, rows: np.ndarray | None = None) -> LabelledPredictions:
        """Gives the members' own predictions, whatever predictor the finished run will use."""
        split, members = (
            self.splits["validation"],
            Members().bind(self.setup.trainer.packed_model(state), {}),
        )
        inference = dataclasses.replace(self.setup.inference, keeps_logits=False)
        if rows is None and self.validation_batches:
            return with_labels(inference.predict_held(members, self.validation_batches), split)
        return inference.predict_split(members, split if rows is None else split.take(rows))


def compile_job(setup: Setup) -> Job:
    """Compiles the step, checks that it fits in memory, and decodes or encodes the data."""
    step, spare_bytes = _compile_within_memory(setup)
    experiment, devices, every = setup.experiment, setup.devices, setup.dataset.splits
    splits = {name: every[name] for name in _READ_EACH_EPOCH if name in every}
    if setup.encoder is None:
        splits = _decode_if_small(splits, setup)
    else:
        setup, splits = _encode(splits, setup)
    validation, batches = splits.get("validation"), None
    if validation is not None and _is_worth_holding(validation.inputs, spare_bytes):
        batches = setup.inference.held(validation.inputs)
    return Job(
        setup=setup,
        step=step,
        epoch_summary=jax.jit(
            setup.trainer.epoch_summary,
            out_shardings=devices.replicated,
            compiler_options=compiler_options(devices),
        ),
        splits=splits,
        # Half the spare memory is left for evaluation.
        feed=Feed(splits["train"], devices, spare_bytes // 2, experiment.runtime.workers),
        rows_at=functools.partial(setup.sampler, experiment.seed),
        validation_batches=batches,
    )


def sharded_step(trainer: Trainer, devices: Devices) -> jax.stages.Wrapped:
    step: Callable = trainer.packed_step
    return jax.jit(
        functools.partial(step, is_sharded=True) if devices.count > 1 else step,
        in_shardings=(devices.replicated, devices.by_row),
        out_shardings=devices.replicated,
        donate_argnums=0,
        compiler_options=compiler_options(devices),
    )


def _is_worth_holding(inputs: np.ndarray | LazyImages, spare_bytes: int) -> bool:
    """The inputs must fit as floats beside the training split, and leave most room to predict."""
    return isinstance(inputs, np.ndarray) and 4 * inputs.size <= spare_bytes // 16


def _decode_if_small(splits: Mapping[str, Split], setup: Setup) -> dict[str, Split]:
    """Decodes the images once, unless they are to be streamed."""
    runtime = setup.experiment.runtime
    size = sum(s.inputs.nbytes for s in splits.values() if isinstance(s.inputs, LazyImages))
    if size > _MOST_BYTES_HELD if runtime.stream is None else runtime.stream:
        return dict(splits)
    return {
        name: dataclasses.replace(split, inputs=read_all(split.inputs, runtime.workers))
        for name, split in splits.items()
    }


def _encode(splits: Mapping[str, Split], setup: Setup) -> tuple[Setup, dict[str, Split]]:
    """Turns the splits into vectors, and fits the encoder's standardisation to the training one."""
    model = setup.model(setup.trainer.abstract_state)
    assert model.encoder is not None
    count = sum(map(len, splits.values()))
    logger.info(f"Encoding {count:,} images, unless their vectors are cached.")
    raw = {name: setup.inference.vectors(model, split.inputs) for name, split in splits.items()}
    mean, std = raw["train"].mean(axis=0, keepdims=True), raw["train"].std(axis=0, keepdims=True)
    encoder = model.encoder.replace(mean=mean, std=np.where(std > 1e-6, std, 1))
    return dataclasses.replace(setup, encoder=encoder), {
        name: dataclasses.replace(split, inputs=encoder.standardised(raw[name]))
        for name, split in splits.items()
    }


def _compile_within_memory(setup: Setup) -> tuple[jax.stages.Compiled, int]:
    """Returns the compiled step, and the bytes that it leaves free on each device."""
    jitted = sharded_step(setup.trainer, setup.devices)
    lowered = jitted.lower(setup.trainer.abstract_packed_state, setup.abstract_examples)
    with memory.explaining_exhaustion():
        step = lowered.compile()
    limit_gb = setup.experiment.runtime.memory_limit_gb
    free = memory.free_bytes(setup.devices) if limit_gb is None else int(limit_gb * 1e9)
    needed = memory.needed_bytes(step)
    if needed > free:
        raise InputError(
            f"The training step needs {needed / 1e9:.3g} GB of memory on each device, "
            f"but only {free / 1e9:.3g} GB is available. {memory.REMEDY} "
            f"{smaller_hint(setup.experiment)}"
        )
    return step, free - needed
