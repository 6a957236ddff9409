"""What follows a first `fit`: new promises for the same model, or a new model on newer images."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import numpy as np

from ensmix.config.experiment import Experiment
from ensmix.config.identity import evaluation_keys
from ensmix.core.dataset import Dataset
from ensmix.core.errors import InputError
from ensmix.data.images.splitting import stored_split_names
from ensmix.evaluation.saving import save_scores
from ensmix.evaluation.scoring import Scores, caching_inference, tested_rows
from ensmix.metrics import Predictions
from ensmix.metrics.promises import PROMISES
from ensmix.metrics.safeguards import Safeguards
from ensmix.photos.plan import Data, Options, plan_fit, weights_of
from ensmix.predictors.calibrated import Calibrated
from ensmix.runs.folder import RunFolder
from ensmix.runs.run import Run
from ensmix.runs.workdir import new_defaults
from ensmix.runtime.devices import Devices
from ensmix.stored.results import check_results


def differs_only_in_promises(run: Run, experiment: Experiment) -> bool:
    there, here = evaluation_keys(run.experiment), evaluation_keys(experiment)
    changed = {key for key in there | here if there.get(key) != here.get(key)}
    # Class shares change the probabilities too.
    return changed <= {f"predictor.{key}" for key in PROMISES if key != "class_shares"}


def change_promises(run: Run, experiment: Experiment, dataset: Dataset) -> Run:
    """Fits new thresholds to the saved predictions, which do not depend on the promises."""
    stage, state = experiment.make_predictor(), run.folder.read_predictor_state(run.record)
    old = Safeguards.from_state(state)
    assert isinstance(stage, Calibrated)
    assert old is not None
    folds = run.folder.read_folds() if old.out_of_fold else None
    held_out = run.predictions("out_of_fold" if folds else "calibration")
    units = (folds or dataset.splits["calibration"]).units
    new = Safeguards.fit(
        held_out, stage, units, temperature=old.temperature, out_of_fold=old.out_of_fold
    )

    results = check_results({**run.results, "safeguards": new.as_results(run.predictions("test"))})
    if "changes" in results:  # What it answered alone was under the old promises.
        results["changes"] = results["changes"] | {"before": {}, "now": {}}
    record = dataclasses.replace(run.record, config=experiment.to_dict())
    with run.folder.locked():
        save_scores(run.folder, record, Scores(results), dataset, state | new.as_state())
    return Run(run.workdir)


def next_workdir(old: Run) -> Path:
    """Names an update's folder: after `run` comes `run-2`, and then `run-3`."""
    numbered = re.fullmatch(r"(.+)-([1-9]\d{0,2})", old.workdir.name)
    stem, number = numbered.groups() if numbered else (old.workdir.name, 1)
    return old.workdir.with_name(f"{stem}-{int(number) + 1}")


def options_for_update(
    old: Run, options: Options, folder: RunFolder
) -> tuple[Options, RunFolder | None]:
    """Gives the options the old run's weights and promises, and today's safer defaults.

    Also returns the run to take the recipe and the splits from, unless the update has begun.
    """
    if old.folder.is_export or old.experiment.scale != "fit":
        raise InputError(f"{old.workdir} is not a run that `fit` made. Give `update` that run.")
    if folder.path.resolve() == old.workdir.resolve():
        raise InputError("An update keeps the earlier run as it is. Choose another `workdir`.")
    if not (options.are_weights_chosen or options.fine_tune):
        options = dataclasses.replace(
            options,
            weights=weights_of(old.experiment),
            are_weights_chosen=True,
            fine_tune=old.experiment.network.name == "vit",
        )
    if folder.read_record():
        return options, None
    kept = {}  # They must outlast a change of recipe.
    if options.overrides.get("predictor.name", old.experiment.predictor.name) == "calibrated":
        keys = old.experiment.predictor.keys
        kept = {f"predictor.{key}": keys[key] for key in PROMISES if key in keys}
    kept |= new_defaults(old.record, "data.finds_units", *kept)
    return dataclasses.replace(options, overrides={**kept, **options.overrides}), old.folder


def add_changes(run: Run, dataset: Dataset, old: Run, data: Data, options: Options) -> Run:
    """Records what got better or worse, on test images that neither run learned from."""
    rows, stored = tested_rows(dataset, run.predictor.safeguards), old.folder.read_rows()
    were = stored_split_names(((row.file, row.digest) for row in dataset.rows()["test"]), stored)
    is_unseen = np.isin(were, ("", "test"))[rows]
    new = run.predictions("test").take(is_unseen)
    if not len(new.labels):
        return run

    at_old_size = dataset
    if old.data.input_shape != run.data.input_shape:
        keys = {**options.overrides, "data.size": old.data.input_shape[0]}
        resized = dataclasses.replace(options, overrides=keys)
        at_old_size = plan_fit(data, resized, run.folder)[1]
    test = at_old_size.splits["test"].take(rows[is_unseen])
    before = caching_inference(run.experiment, Devices.first()).predict(old.predictor, test.inputs)

    truth = np.array(run.class_names)[new.labels]
    was_right, is_right = _is_right(old, before, truth), _is_right(run, new, truth)
    changes = {
        "since": old.workdir.name,
        "is_sure_of_splits": bool(stored),
        "all": _tally(was_right, is_right),
        "classes": {
            name: _tally(was_right[truth == name], is_right[truth == name])
            for name in run.class_names
            if name in truth
        },
        "new_classes": [name for name in run.class_names if name not in old.class_names],
        "before": _answered_alone(old, before, was_right),
        "now": _answered_alone(run, new, is_right),
    }
    scores = Scores(check_results({**run.results, "changes": changes}))
    with run.folder.locked():
        save_scores(run.folder, run.record, scores, dataset)
    return Run(run.workdir)


def _is_right(run: Run, predictions: Predictions, truth: np.ndarray) -> np.ndarray:
    """Compares by name, since a new class renumbers the others."""
    return np.array(run.class_names)[predictions.classes] == truth


def _tally(was_right: np.ndarray, is_right: np.ndarray) -> dict[str, int]:
    return {
        "count": len(is_right),
        "right": int(is_right.sum()),
        "mended": int((is_right & ~was_right).sum()),
        "broken": int((was_right & ~is_right).sum()),
    }


def _answered_alone(run: Run, predictions: Predictions, is_right: np.ndarray) -> dict[str, Any]:
    if (safeguards := run.predictor.safeguards) is None:
        return {}
    alone = ~safeguards.decisions(predictions.probs, predictions.scores)["refer"]
    error = float(1 - is_right[alone].mean()) if alone.any() else None
    return {"answered": float(alone.mean()), "error": error}
