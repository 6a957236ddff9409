"""Scores a trained run again, with another predictor or on other data."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ensmix.config import identity
from ensmix.config.experiment import Experiment
from ensmix.core.dataset import Dataset
from ensmix.core.errors import InputError
from ensmix.core.model import encoded_info
from ensmix.data.images.listing import IN_MEMORY, Layout
from ensmix.data.splits import subset
from ensmix.evaluation.other_data import holds_corruptions, other_data
from ensmix.evaluation.saving import save_scores
from ensmix.evaluation.scoring import (
    Scores,
    ScoringPlan,
    caching_inference,
    check_predictor,
    fit_predictor,
    run_evaluators,
    score,
    warn_of_missing,
    with_evaluators,
)
from ensmix.evaluators.shift import Shift
from ensmix.io.attempts import DownloadError
from ensmix.io.console import logger
from ensmix.io.paths import PathLike
from ensmix.runs.code import classes_in, edited_among, edited_in_training, sources_of
from ensmix.runs.folder import RunFolder
from ensmix.runs.run import Run, read_model
from ensmix.runs.workdir import check_same_data, load_data
from ensmix.runtime.devices import start_devices
from ensmix.runtime.fitting_splits import FittingSplits
from ensmix.runtime.memory import explaining_exhaustion
from ensmix.stored.record import Code
from ensmix.stored.results import Results, check_results

_LONGEST_NAME = 80
_NOT_IN_A_NAME = ("runtime.", "evaluate.", "data.dir", "data.path", "data.encoding")


@dataclasses.dataclass(frozen=True)
class Evaluation:
    workdir: Path
    results: Results
    """The content of its `results.json`."""


def evaluate(
    workdir: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    data: PathLike | None = None,
    name: str | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    unit_column: str | None = None,
    images: PathLike | None = None,
    class_level: int | None = None,
    encoding: str | None = None,
    trust_code: bool = False,
) -> Evaluation:
    """Scores the run in `workdir`, into its folder `evaluations/NAME`.

    For an export that folder is beside it, as `EXPORT-evaluations/NAME`. If it scores the run in
    the run's own way, it also gives the run any figures that a failed download left out.

    Args:
        workdir: The folder of a finished run, or of an export.
        overrides: Values by dotted key, for keys that do not affect training.
        data: The name of a data source, class folders, a CSV of `file,label`, an `.npz`, or a
            folder in the layout of CIFAR-10-C. By default, the run's own data.
        name: By default, one made of what differs from the run.
        file_column, label_column, unit_column, images, class_level: The layout of `data`, as for
            `fit`.
        encoding: The encoding of `data` or, without that, of the run's own table.
        trust_code: Whether the run may import code that lies in its own folder.
    """
    layout = Layout.of(file_column, label_column, images, class_level, encoding, unit_column)
    if data is None and (layout.is_of_a_table or class_level):
        raise InputError("`images`, `class_level` and the columns describe `data`. Give that too.")
    run, overrides = Run(workdir, trust_code=trust_code), dict(overrides or {})
    is_named, name = bool(name), _check_name(name) if name else _default_name(overrides, data)
    implied: dict[str, Any] = {"runtime.devices": None}  # It may have trained on other devices.
    experiment = with_encoding(run.experiment, encoding if data is None else None)
    implied |= {} if data is None else {"shift.split": "test"}
    if data is not None and holds_corruptions(str(data)):
        implied |= {"shift.source": "published", "shift.dir": Path(data).expanduser().absolute()}
        implied["shift.size"], data = None, None
    elif data is not None:
        # `Experiment.changed` would import the run's own source.
        keys = {**experiment.data.keys, "test_size": None}
        experiment = replace(experiment, data=replace(experiment.data, keys=keys))
        implied["ood.data"] = ()
        shift = experiment.evaluators["shift"]
        if isinstance(shift, Shift) and shift.source == "published":  # Those are of its own data.
            implied |= {"shift.source": "none", "shift.dir": None}
    experiment = experiment.changed(implied | overrides)
    if data is not None or not _has_same_predictor(run, experiment):
        experiment = replace(experiment, paper={})  # Those values are for the run as it was.
    given = None if data is None else str(data)
    return evaluate_as(run, experiment, name, given, layout, may_rename=not is_named)


def evaluate_as(
    run: Run,
    experiment: Experiment,
    name: str,
    data: str | None = None,
    layout: Layout | None = None,
    *,
    may_rename: bool = False,
) -> Evaluation:
    """Scores `run` as `experiment` says, which must train to the same weights.

    With `may_rename`, a `name` that other settings have taken gets an ending.
    """
    if changed := identity.differences(run.experiment, experiment):
        allowed = ", ".join(["predictor", *experiment.evaluators, "evaluate", "runtime"])
        raise InputError(
            f"These keys would change the training: {'; '.join(changed)}. An evaluation may set "
            f"{allowed}, averaging.use, data.test_size, and the keys that say where the data is."
        )
    if experiment.uses_average != run.experiment.uses_average and (
        run.folder.is_export or experiment.train.folds
    ):
        raise InputError(
            "An export, and each fold of train.folds, keeps only the weights that it predicts "
            "with. Leave averaging.use as it is."
        )
    devices = start_devices(experiment.runtime.devices)
    record = replace(run.record, config=experiment.to_dict(), devices=devices.describe())
    model, inference = (
        read_model(run.folder, record, devices),
        caching_inference(experiment, devices),
    )
    own_data = functools.cache(lambda: load_own_data(run, experiment))  # Only if it is needed.
    if data is None:
        plan = ScoringPlan(experiment, own_data(), inference)
    else:
        dataset = _load_test_data(data, layout, run, experiment)
        plan = ScoringPlan(experiment, dataset, inference, Path(data).absolute().name)
        record = replace(record, dataset=dataset.info)
    plan = with_evaluators(plan)
    check_predictor(plan, model.ensemble, encoded_info(record.dataset, model.encoder))
    if data is not None and "probe" in plan.prepared:
        logger.info("With other `data`, the probe leaves out its out-of-domain figures.")

    folder = run.folder.evaluation(name)
    if may_rename and _other_settings(folder, experiment):
        ending = identity.fingerprint(identity.evaluation_keys(experiment))
        folder = run.folder.evaluation(f"{name}-{ending}")
    with folder.locked(), explaining_exhaustion():
        _check_same_evaluation(folder, plan)
        logger.info(f"Evaluating {run.workdir} on {plan.test_data['name']}, into {folder.path}.")
        warn_of_missing(plan)
        record = replace(record, code=_code_of_evaluation(run, experiment))
        if _has_same_predictor(run, experiment) and not _has_edited_predictor(run):
            state = run.folder.read_predictor_state(run.record)
            predictor = experiment.make_predictor().bind(model, state)
        else:
            splits = FittingSplits(own_data().splits, inference, run.folder.read_folds())
            predictor = fit_predictor(experiment, model, splits)
        scores = score(plan, predictor, run.results["cost"]["train_seconds"])
        save_scores(folder, record, scores, plan.dataset, predictor.state)

    gained = [name for name in run.results.get("missing", ()) if name in scores.results]
    if gained and data is None and not run.folder.is_export and _scores_alike(run, plan):
        own = {key: value for key, value in run.results.items() if key != "missing"}
        files = {name: new for name, new in scores.files.items() if not run.folder.holds(name)}
        completed = Scores(check_results({**scores.results, **own}), files)
        with run.folder.locked():
            save_scores(run.folder, run.record, completed, plan.dataset)
        logger.info(f"{run.workdir} now has its {' and '.join(gained)} figures too.")
    return Evaluation(folder.path, Run(folder.path).results)


def add_missing(scored: Run, experiment: Experiment) -> Run:
    """Gives a run, or an evaluation of it, the figures that a failed download left out.

    `experiment` is the run's own, but may say where the data now is. A failure leaves the run
    finished.
    """
    folder, devices = scored.folder, start_devices(experiment.runtime.devices)
    dataset, inference = load_own_data(scored, experiment), caching_inference(experiment, devices)
    plan = with_evaluators(ScoringPlan(experiment, dataset, inference))
    if not _scores_alike(scored, plan):
        raise InputError(f"{folder.path} was scored on other test data. Point data.dir to that.")
    if names := [name for name in scored.results["missing"] if name in plan.prepared]:
        with folder.locked(), explaining_exhaustion():
            logger.info(f"Adding the {' and '.join(names)} figures to {folder.path}.")
            model = read_model(folder.evaluated_run or folder, scored.record, devices)
            state = folder.read_predictor_state(scored.record)
            predictor = experiment.make_predictor().bind(model, state)
            known = {name: scored.predictions(name) for name in dataset.splits if name != "train"}
            scores = run_evaluators(plan, predictor, known, Scores(scored.results))
            save_scores(folder, scored.record, scores, dataset)
    warn_of_missing(plan)
    return Run(folder.path)


def with_encoding(experiment: Experiment, encoding: str | None) -> Experiment:
    """Tells a run's source how to read its table, which the run may not have stored."""
    return experiment.changed({"data.encoding": encoding}) if encoding else experiment


def _scores_alike(run: Run, plan: ScoringPlan) -> bool:
    changed = identity.evaluation_differences(run.experiment, plan.experiment)
    return not changed and run.results["data"] == plan.test_data


def _has_same_predictor(run: Run, experiment: Experiment) -> bool:
    same_weights = run.experiment.uses_average == experiment.uses_average
    return same_weights and run.experiment.predictor.checked() == experiment.predictor.checked()


def _has_edited_predictor(run: Run) -> bool:
    return bool(edited_among(run.record.code, identity.evaluation_keys(run.experiment)))


def _code_of_evaluation(run: Run, experiment: Experiment) -> Code:
    """The weights are from the run's code, and the results from today's."""
    for name in edited_in_training(run.record):
        logger.warning(f"The code of {name} has changed since {run.workdir} was trained.")
    trained_by = classes_in(identity.training_keys(run.experiment))
    sources = {name: found for name, found in run.record.code.sources.items() if name in trained_by}
    sources = sources_of(identity.evaluation_keys(experiment)) | sources
    return replace(run.record.code, sources=sources)


def load_own_data(run: Run, experiment: Experiment) -> Dataset:
    if run.folder.is_export and run.data.is_of_photos:
        raise InputError(
            f"{run.workdir} is an export, which has no images of its own. Give `data`. To change "
            "its coverage or error rate, recalibrate it on that."
        )
    if experiment.data.keys.get("path") == IN_MEMORY:
        raise InputError(
            f"{run.workdir} was fitted on images or a table in memory, which it cannot read again. "
            "For this, fit on a folder or a CSV. `evaluate` can also take other `data`."
        )
    needs_validation = "validation" in run.data.counts
    dataset = load_data(run.folder, experiment.data.make(), needs_validation=needs_validation)
    check_same_data(run.folder, run.record, dataset.info)
    return dataset


def _load_test_data(data: str, layout: Layout | None, run: Run, experiment: Experiment) -> Dataset:
    dataset, settings = other_data(data, experiment, run, layout), experiment.data_settings
    chosen = subset(dataset.splits["test"], settings.test_size, settings.seed)
    return Dataset({"test": chosen}, dataset.info)


def _other_settings(folder: RunFolder, experiment: Experiment) -> list[str]:
    earlier = folder.read_record()
    return (
        identity.evaluation_differences(Experiment.stored(earlier.config), experiment)
        if earlier
        else []
    )


def _check_same_evaluation(folder: RunFolder, plan: ScoringPlan) -> None:
    """An evaluation may be redone, but never replaces a different one."""
    changed, results = _other_settings(folder, plan.experiment), folder.read_results()
    if results is None:
        return
    if changed or results["data"] != plan.test_data:
        raise InputError(
            f"{folder.path} holds another evaluation: {'; '.join(changed) or 'its data differs'}. "
            "Choose another `name`, or delete that folder."
        )
    for name in plan.missing.keys() & results.keys():
        raise DownloadError(f"{folder.path} would lose its {name} figures. {plan.missing[name]}")


def _default_name(overrides: Mapping[str, Any], data: PathLike | None) -> str:
    parts = [] if data is None else [Path(data).absolute().stem]
    for key, value in sorted(overrides.items(), key=lambda item: item[0].removesuffix(".name")):
        if not key.startswith(_NOT_IN_A_NAME):
            parts.append(
                str(value) if key.endswith(".name") else f"{key.rpartition('.')[2]}={value}"
            )
    name = re.sub(r"[^\w.=-]+", "_", "-".join(parts)).lstrip(".-") or "default"
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{identity.fingerprint({'name': name})}"
    return name


def _check_name(name: str) -> str:
    if Path(name).name != name or name == "..":
        raise InputError(f"`name` {name} is a path. Give a plain name for the evaluation's folder.")
    return name
