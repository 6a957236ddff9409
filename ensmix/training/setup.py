"""Puts an experiment's components together, and refuses those that do not fit each other."""

import dataclasses

import jax
import numpy as np
from clu import parameter_overview

from ensmix.augment.chain import Chain
from ensmix.config.experiment import Experiment
from ensmix.config.spec import resolve
from ensmix.core.component import check_images
from ensmix.core.dataset import Dataset, DatasetInfo
from ensmix.core.errors import InputError, some_of
from ensmix.core.model import LoadedEncoder, Model, encoded_info
from ensmix.core.types import Examples, Problem, PyTree
from ensmix.data.samplers import Sampler
from ensmix.ensembles import Ensemble
from ensmix.ensembles.factored import Factored
from ensmix.evaluation.scoring import caching_inference
from ensmix.io.console import logger
from ensmix.layers.batch_norm import groups_in
from ensmix.runs.run import load_run
from ensmix.runtime.devices import Devices
from ensmix.runtime.feed import abstract_examples
from ensmix.runtime.inference import Inference
from ensmix.runtime.processes import on_lead
from ensmix.runtime.tuning import context_for, run_once_options
from ensmix.training.trainer import Trainer, TrainState


@dataclasses.dataclass(frozen=True, kw_only=True)
class Setup:
    """An experiment, built for its data and its devices. It knows no folder."""

    experiment: Experiment
    dataset: Dataset
    devices: Devices
    inference: Inference
    encoder: LoadedEncoder | None
    encoded_info: DatasetInfo
    """Describes what the members are given: the encoder's vectors, or else the data itself."""
    trainer: Trainer
    sampler: Sampler

    @property
    def abstract_examples(self) -> Examples:
        return abstract_examples(self.encoded_info, self.sampler.rows, self.sampler.members)

    @property
    def num_parameters(self) -> int:
        params = self.trainer.abstract_state.variables["params"]
        return int(parameter_overview.count_parameters(params))

    def initial_state(self) -> TrainState:
        init = jax.jit(
            self.trainer.init,
            out_shardings=self.devices.replicated,
            compiler_options=run_once_options(self.devices, self.num_parameters),
        )
        return init(np.uint32(self.experiment.seed), self.trainer.objective.load())

    def model(self, state: TrainState) -> Model:
        """Returns the model with any encoder. `Trainer.model` takes that encoder's vectors."""
        return self.trainer.model(state).replace(
            variables=self.trainer.final_variables(state),
            preprocess=self.dataset.info.preprocess,
            encoder=self.encoder,
        )


def build_setup(
    experiment: Experiment,
    dataset: Dataset,
    devices: Devices,
    encoder_weights: PyTree | None = None,
) -> Setup:
    """Builds a setup without compiling. An encoder loads its weights, unless they are given."""
    loaded = None
    if (encoder := experiment.make_encoder()) is not None:
        check_images(dataset.info.input_shape, experiment.data.name, encoder)
        weights = on_lead(encoder.load)() if encoder_weights is None else encoder_weights
        loaded = devices.replicate(LoadedEncoder(encoder, weights))
    encoded = encoded_info(dataset.info, loaded)
    trainer, sampler = build_trainer(experiment, encoded, devices)
    warn_of_shared_weights(trainer.ensemble, trainer.abstract_state.variables["params"])
    return Setup(
        experiment=experiment,
        dataset=dataset,
        devices=devices,
        inference=caching_inference(experiment, devices),
        encoder=loaded,
        encoded_info=encoded,
        trainer=trainer,
        sampler=sampler,
    )


def build_trainer(
    experiment: Experiment, data: DatasetInfo, devices: Devices
) -> tuple[Trainer, Sampler]:
    """Builds the trainer and its sampler. `data` describes what the members are given."""
    settings, context = experiment.train, context_for(devices)
    objective = experiment.objective.make(
        dataclasses.replace(context, open_run=load_run, folds=settings.folds)
    )
    chain = Chain(objective.completed(experiment.make_augmentation(context).links, context))
    num_outputs = len(data.class_names) + chain.extra_classes
    members = experiment.make_ensemble(context, num_outputs)
    origin = "the encoder's output" if experiment.make_encoder() else experiment.data.name
    check_images(data.input_shape, origin, members, members.network, objective, *chain.parts)
    objective.check(members, data)
    sampler = resolve("sampler", members.sampler)(
        num_examples=data.counts["train"],
        batch_size=settings.batch_size,
        members=members.size,
        **members.sampler_options(),
    )
    _check_divisible(sampler, devices.count, settings.accumulate)

    # The ensemble decides the sampler, and so the run's length. It is made again knowing that.
    total_steps = settings.epochs * sampler.steps_per_epoch
    context = dataclasses.replace(
        context, num_examples=sampler.num_examples, total_passes=total_steps * settings.accumulate
    )
    trainer = Trainer(
        ensemble=experiment.make_ensemble(context, num_outputs),
        augmentation=chain,
        loss=experiment.loss.make(context),
        objective=objective,
        optimizer=experiment.optimizer.make(context),
        schedule=experiment.schedule.make(context),
        averaging=experiment.make_averaging(context),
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
    )
    return trainer, sampler


def warn_of_shared_weights(ensemble: Ensemble, params: PyTree) -> None:
    if not isinstance(ensemble, Factored) or not (names := ensemble.unfactored(params)):
        return
    logger.warning(
        f"These weights have no factors, so they are the same in every member: "
        f"{some_of(names)}. Make their layers with `layers.dense` and `layers.conv`, or use "
        "ensemble.name=deep. With ensemble.converts_layers, batch_ensemble also makes members of "
        "linen's own Dense and Conv, where they are given the batch."
    )


def log_fewer_groups(trainer: Trainer, sampler: Sampler) -> None:
    wanted, rows = trainer.ensemble.norm_groups, sampler.rows // trainer.accumulate
    is_shared = not getattr(trainer.ensemble, "sync_batch_norm", False)
    if is_shared and (groups := groups_in(rows, wanted)) != wanted:
        logger.info(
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


def smaller_hint(experiment: Experiment) -> str:
    if experiment.data.name == "photos":
        return "A smaller data.size needs less of both time and memory."
    if experiment.scale != "paper":
        return "A narrower network needs less of both time and memory."
    name = experiment.name
    return f"The cpu scale ({name}:cpu) runs the same method on a small network in minutes."
