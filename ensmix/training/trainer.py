"""Puts an experiment's components together into what trains."""

import dataclasses
import inspect

from ensmix.config import build, registry
from ensmix.config.experiment import Experiment
from ensmix.core.dataset import DatasetInfo
from ensmix.core.errors import InputError, some_of
from ensmix.core.types import Problem, PyTree
from ensmix.data.samplers import Sampler
from ensmix.ensembles import Ensemble
from ensmix.ensembles.factored import Factored
from ensmix.io.console import say
from ensmix.layers.batch_norm import groups_in
from ensmix.runtime.devices import Devices
from ensmix.runtime.tuning import context_for
from ensmix.training.step import Trainer


def build_trainer(
    experiment: Experiment, data: DatasetInfo, devices: Devices, converts_layers: bool = True
) -> tuple[Trainer, Sampler]:
    """Refuses parts that do not fit together. `data` is as the members see it."""
    settings = experiment.train
    context = dataclasses.replace(context_for(devices), converts_layers=converts_layers)
    chain = build.augmentation(experiment, context)
    num_outputs = len(data.class_names) + chain.extra_classes
    members = build.ensemble(experiment, context, num_outputs)
    origin = "the encoder's output" if build.encoder(experiment) else experiment.data.name
    build.check_images(data, origin, members, members.network, *chain.parts)
    sampler = registry.resolve("sampler", members.sampler)(
        num_examples=data.counts["train"],
        batch_size=settings.batch_size,
        members=members.size,
        **members.sampler_options(),
    )
    _check_divisible(sampler, devices.count, settings.accumulate)

    # The ensemble decides the sampler, and the sampler the run's length, which it may need too.
    total_steps = settings.epochs * sampler.steps_per_epoch
    context = dataclasses.replace(
        context, num_examples=sampler.num_examples, total_passes=total_steps * settings.accumulate
    )
    loss = build.loss(experiment, context)
    if loss and "criterion" not in inspect.signature(members.loss).parameters:
        raise InputError(
            f"{type(members).__name__}.loss would ignore loss.name, which is "
            f"{experiment.loss.name}. Give it the argument `criterion`, as Ensemble.loss has."
        )
    return Trainer(
        ensemble=build.ensemble(experiment, context, num_outputs),
        augmentation=chain,
        optimizer=experiment.optimizer.make(context),
        schedule=experiment.schedule.make(context),
        preprocess=data.preprocess,
        problem=Problem(
            members=members.size,
            num_classes=len(data.class_names),
            num_examples=sampler.num_examples,
            input_shape=data.input_shape,
            num_groups=len(data.group_names),
        ),
        total_steps=total_steps,
        accumulate=settings.accumulate,
        loss=loss,
        averaging=build.averaging(experiment, context),
    ), sampler


def warn_of_shared_weights(ensemble: Ensemble, params: PyTree) -> None:
    if not isinstance(ensemble, Factored) or not (names := ensemble.unfactored(params)):
        return
    say(
        f"warning: These weights have no factors, so they are the same in every member: "
        f"{some_of(names)}. Make their layers with `layers.dense` and `layers.conv`, or use "
        "ensemble.name=deep. In a new run, batch_ensemble also makes members of linen's own Dense "
        "and Conv, where they are given the batch."
    )


def say_if_fewer_groups(trainer: Trainer, sampler: Sampler) -> None:
    wanted, rows = trainer.ensemble.norm_groups, sampler.rows // trainer.accumulate
    is_shared = not getattr(trainer.ensemble, "sync_batch_norm", False)
    if is_shared and (groups := groups_in(rows, wanted)) != wanted:
        say(
            f"ensemble.norm_groups is {wanted}, which does not fit the {rows} examples that each "
            f"member sees in a pass. Batch norm will use {groups}."
        )


def _check_divisible(sampler: Sampler, devices: int, accumulate: int) -> None:
    parts = devices * accumulate
    if sampler.rows % parts == 0:
        return

    def works(size: int) -> bool:
        resized = dataclasses.replace(sampler, batch_size=size)
        return resized.rows % parts == 0 and resized.examples_per_step == size

    size, reach = sampler.batch_size, parts * sampler.members
    below, above = range(size, max(0, size - reach), -1), range(size, size + reach + 1)
    choices = [str(n) for sizes in (below, above) if (n := next(filter(works, sizes), None))]
    passes = f" over {accumulate} passes (train.accumulate)" if accumulate > 1 else ""
    raise InputError(
        f"train.batch_size is {size}, which gives each member {sampler.rows} examples a step, "
        f"and {devices} device{'s' * (devices > 1)} cannot share those equally{passes}. "
        f"Use {' or '.join(choices)}."
    )
