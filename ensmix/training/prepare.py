"""Gets an experiment ready on this machine, and refuses it if it cannot succeed."""

import dataclasses

import jax
import numpy as np
from clu import parameter_overview

from ensmix.config import build
from ensmix.config.code import Code
from ensmix.config.experiment import Experiment
from ensmix.config.identity import deciding_keys
from ensmix.config.record import RunRecord
from ensmix.core.dataset import Dataset
from ensmix.core.model import LoadedEncoder, Model
from ensmix.core.types import Examples
from ensmix.data.samplers import Sampler
from ensmix.evaluation.scoring import Scorer
from ensmix.runs.folder import RunFolder
from ensmix.runs.names import ENCODER_WEIGHTS
from ensmix.runs.workdir import check_same_data, check_usable, earlier_record
from ensmix.runtime.devices import Devices
from ensmix.runtime.feed import abstract_examples
from ensmix.runtime.processes import check_alike, on_lead
from ensmix.runtime.start import start_devices
from ensmix.runtime.tuning import run_once_options
from ensmix.training.step import Trainer, TrainState
from ensmix.training.trainer import build_trainer, warn_of_shared_weights
from ensmix.training.warm_start import check_start, warm_started


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prepared:
    experiment: Experiment
    folder: RunFolder
    devices: Devices
    dataset: Dataset
    encoder: LoadedEncoder | None
    converts_layers: bool
    trainer: Trainer
    sampler: Sampler
    scorer: Scorer
    abstract_state: TrainState
    abstract_examples: Examples
    code: Code

    @property
    def record(self) -> RunRecord:
        return RunRecord(
            experiment=self.experiment,
            dataset=self.dataset.info,
            converts_layers=self.converts_layers,
            num_outputs=self.trainer.ensemble.num_outputs,
            total_steps=self.trainer.total_steps,
            code=self.code,
        )

    @property
    def num_parameters(self) -> int:
        return int(parameter_overview.count_parameters(self.abstract_state.variables["params"]))

    def initial_state(self) -> TrainState:
        init = jax.jit(
            self.trainer.init,
            out_shardings=self.devices.replicated,
            compiler_options=run_once_options(self.devices, self.num_parameters),
        )
        return init(np.uint32(self.experiment.seed))

    def first_state(self) -> TrainState:
        """The initial state, with any weights that the experiment starts from."""
        return warm_started(self.initial_state(), self.experiment, self.folder, self.devices)

    def model(self, state: TrainState) -> Model:
        """The whole model, which takes inputs where the trainer's may take an encoder's vectors."""
        return self.trainer.model(state).replace(
            variables=self.trainer.final_variables(state),
            preprocess=self.dataset.info.preprocess,
            encoder=self.encoder,
        )


def prepare(experiment: Experiment, folder: RunFolder, dataset: Dataset | None = None) -> Prepared:
    """Makes every check that needs no compiling, and writes nothing in the run's folder.

    `dataset` is the experiment's own data, if that is already loaded.
    """
    earlier = earlier_record(folder, experiment)
    check_usable(folder)
    runtime = experiment.runtime
    devices = start_devices(runtime.devices, deterministic=runtime.deterministic)
    dataset = dataset or build.dataset(experiment, folder.read_earlier())
    check_alike("other data", (dataset.info.checksum, dataset.info.counts))
    check_same_data(folder, earlier, dataset.info)

    encoder = None
    if (unloaded := build.encoder(experiment)) is not None:
        build.check_images(dataset.info, experiment.data.name, unloaded)
        stored = folder.read_weights(ENCODER_WEIGHTS) if earlier else None
        weights = on_lead(unloaded.load)() if stored is None else stored.get("weights", {})
        encoder = devices.replicate(LoadedEncoder(unloaded, weights))
    members_data = build.as_members_see_it(dataset.info, encoder)
    converts_layers = earlier is None or earlier.converts_layers
    trainer, sampler = build_trainer(experiment, members_data, devices, converts_layers)
    abstract_state = trainer.abstract_state
    warn_of_shared_weights(trainer.ensemble, abstract_state.variables["params"])
    scorer = Scorer.prepare(experiment, devices, dataset)
    scorer.check_predictor(trainer.ensemble, members_data)
    if not folder.holds("checkpoints"):
        check_start(experiment, members_data, abstract_state.variables, devices)
    return Prepared(
        experiment=experiment,
        folder=folder,
        devices=devices,
        dataset=dataset,
        encoder=encoder,
        converts_layers=converts_layers,
        trainer=trainer,
        sampler=sampler,
        scorer=scorer,
        abstract_state=abstract_state,
        abstract_examples=abstract_examples(members_data, sampler.rows, sampler.members),
        code=Code.now(deciding_keys(experiment)),
    )
