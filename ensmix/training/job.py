"""A prepared experiment with its step compiled, and its examples ready to be fed to it."""

import dataclasses
import functools
from collections.abc import Callable, Generator, Mapping
from typing import Self

import jax
import numpy as np

from ensmix.core.dataset import Row, Split
from ensmix.core.errors import InputError
from ensmix.core.lazy_images import LazyImages
from ensmix.core.model import LoadedEncoder
from ensmix.core.types import Examples
from ensmix.io.console import say
from ensmix.metrics import LabelledPredictions
from ensmix.predictors.members import Members
from ensmix.runtime import memory
from ensmix.runtime.devices import Devices
from ensmix.runtime.feed import Feed, read_all
from ensmix.runtime.inference import HeldBatches, labelled
from ensmix.runtime.tuning import compiler_options
from ensmix.training.prepare import Prepared
from ensmix.training.progress import smaller_hint
from ensmix.training.step import PackedState, Trainer

_MOST_BYTES_HELD = 2**30
_READ_EACH_EPOCH = ("train", "validation")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job(Prepared):
    step: jax.stages.Compiled
    """`Trainer.packed_step` for these devices. It consumes the state that it is given."""
    feed: Feed
    validation: Split | None
    """As the members see it."""
    validation_batches: HeldBatches | None
    """Its inputs, if the devices have room to keep them."""
    vectors: np.ndarray | None
    """Of the training split, if there is an encoder."""
    rows: dict[str, list[Row]]
    """Images that are held in memory no longer have their names."""

    @classmethod
    def compile(cls, prepared: Prepared) -> Self:
        step, spare_bytes = _compile_within_memory(prepared)
        dataset, workers = prepared.dataset, prepared.experiment.runtime.workers
        splits = {name: dataset.splits[name] for name in _READ_EACH_EPOCH if name in dataset.splits}
        if prepared.encoder is None:
            splits = _held_if_small(splits, prepared)
            held = dataclasses.replace(dataset, splits={**dataset.splits, **splits})
            prepared, vectors = dataclasses.replace(prepared, dataset=held), None
        else:
            encoder, splits = _encoded(splits, prepared)
            prepared = dataclasses.replace(prepared, encoder=encoder)
            vectors = np.asarray(splits["train"].inputs)
        validation, batches = splits.get("validation"), None
        if validation is not None and _is_worth_holding(validation.inputs, spare_bytes):
            batches = prepared.scorer.inference.held(validation.inputs)
        return cls(
            **vars(prepared),
            vectors=vectors,
            rows=dataset.rows(),
            step=step,
            # Half the spare memory is left for evaluation.
            feed=Feed(splits["train"], prepared.devices, spare_bytes // 2, workers),
            validation=validation,
            validation_batches=batches,
        )

    @functools.cached_property
    def epoch_summary(self) -> jax.stages.Wrapped:
        return jax.jit(
            self.trainer.epoch_summary,
            out_shardings=self.devices.replicated,
            compiler_options=compiler_options(self.devices),
        )

    def examples(self, step: int) -> Examples:
        return self.feed(self.sampler(self.experiment.seed, step))

    def batches(self, steps: range) -> Generator[Examples, None, None]:
        """The `examples` of each step. Streamed ones are read ahead."""
        return self.feed.batches(functools.partial(self.sampler, self.experiment.seed), steps)

    def validate(self, state: PackedState, rows: np.ndarray | None = None) -> LabelledPredictions:
        """The members' own predictions, whatever predictor the finished run will use."""
        assert self.validation is not None
        members = Members().bind(
            self.trainer.model(self.trainer.unpacked(state, ["variables"])), {}
        )
        inference = dataclasses.replace(self.scorer.inference, keeps_logits=False)
        if rows is None and self.validation_batches:
            predictions = inference.predict_held(members, self.validation_batches)
            return labelled(predictions, self.validation)
        split = self.validation if rows is None else self.validation.take(rows)
        return inference.predict_split(members, split)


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
    """As floats, beside the training split and with most of the room left for predicting."""
    return isinstance(inputs, np.ndarray) and 4 * inputs.size <= spare_bytes // 16


def _held_if_small(splits: Mapping[str, Split], prepared: Prepared) -> dict[str, Split]:
    """Decodes the images once, unless they are to be streamed."""
    runtime = prepared.experiment.runtime
    size = sum(s.inputs.nbytes for s in splits.values() if isinstance(s.inputs, LazyImages))
    if size > _MOST_BYTES_HELD if runtime.stream is None else runtime.stream:
        return dict(splits)
    return {
        name: dataclasses.replace(split, inputs=read_all(split.inputs, runtime.workers))
        for name, split in splits.items()
    }


def _encoded(
    splits: Mapping[str, Split], prepared: Prepared
) -> tuple[LoadedEncoder, dict[str, Split]]:
    """The splits as vectors, and the encoder that standardises them by the training split's."""
    model = prepared.model(prepared.abstract_state)
    assert model.encoder is not None
    say(f"Encoding {sum(map(len, splits.values())):,} images, unless their vectors are cached.")
    raw = {name: prepared.scorer.inference.vectors(model, s.inputs) for name, s in splits.items()}
    mean, std = raw["train"].mean(axis=0, keepdims=True), raw["train"].std(axis=0, keepdims=True)
    encoder = model.encoder.replace(mean=mean, std=np.where(std > 1e-6, std, 1))
    return encoder, {
        name: dataclasses.replace(split, inputs=encoder.standardised(raw[name]))
        for name, split in splits.items()
    }


def _compile_within_memory(prepared: Prepared) -> tuple[jax.stages.Compiled, int]:
    """The compiled step, and the bytes that it leaves free on each device."""
    jitted = sharded_step(prepared.trainer, prepared.devices)
    lowered = jitted.lower(prepared.trainer.abstract_packed_state, prepared.abstract_examples)
    with memory.explaining_exhaustion():
        step = lowered.compile()
    limit_gb = prepared.experiment.runtime.memory_limit_gb
    free = memory.free_bytes(prepared.devices) if limit_gb is None else int(limit_gb * 1e9)
    needed = memory.needed_bytes(step)
    if needed > free:
        raise InputError(
            f"The training step needs {needed / 1e9:.3g} GB of memory on each device, "
            f"but only {free / 1e9:.3g} GB is available. {memory.REMEDY} "
            f"{smaller_hint(prepared.experiment)}"
        )
    return step, free - needed
