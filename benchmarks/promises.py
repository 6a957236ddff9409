"""Fit on random draws of a data set's images, and print how often each promise holds on the rest.

Each draw trains the heads and their folds anew. Its promises are fitted once out of fold, as by
default, and once on held-out images, as after fine-tuning or recalibrating.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from benchmarks.pool import Pool
from ensmix.predictors.base import Calibrator, uncalibrated
from ensmix.runtime.fitting_splits import FittingSplits

_TRAINED, _HELD_OUT = 600, 300
_MAX_ERROR = 0.05
_COVERAGE = 0.97  # A set always has the predicted class, so 90% would be no test.


def one_draw(pool: Pool, seed: int) -> Iterator[dict[str, Any]]:
    order = np.random.default_rng(seed).permutation(len(pool.all))
    trained, held_out, others = np.split(order, [_TRAINED, _TRAINED + _HELD_OUT])
    out_of_fold = pool.fit(trained)
    stage, no_splits = out_of_fold.predictor, FittingSplits({}, pool.inference)
    assert isinstance(stage, Calibrator)
    state = stage.after(uncalibrated(out_of_fold), no_splits, pool.all.take(held_out))
    for predictor in (out_of_fold, stage.bind(out_of_fold.model, state)):
        assert predictor.safeguards is not None
        test = pool.inference.predict_split(predictor, pool.all.take(others))
        yield predictor.safeguards.measured(test)


def _held_but_for_test_noise(draws: tuple[dict[str, Any], ...]) -> float:
    """Estimates how often the true rate held. It varies as the measured one, less its noise."""
    answered = [(d["accepted_error"], sum(d["class_answers"])) for d in draws if d["referred"] < 1]
    errors, counts = np.array(answered).T
    variance = errors.var(ddof=1) - np.mean(errors * (1 - errors) / (counts - 1))
    return NormalDist(errors.mean(), max(variance, 1e-12) ** 0.5).cdf(_MAX_ERROR)


def summary(draws: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    by_class = [draw["per_class_error"] for draw in draws]
    errors, answers = (
        np.array([d[k] for d in by_class]) for k in ("class_errors", "class_answers")
    )
    coverages = np.array([draw["per_class"]["class_coverage"] for draw in draws], float)
    found = {
        "error_promise_held": np.mean([(d["accepted_error"] or 0) <= _MAX_ERROR for d in draws]),
        "held_but_for_test_noise": _held_but_for_test_noise(draws),
        "held_in_the_worst_class": (errors <= _MAX_ERROR * answers).mean(axis=0).min(),
        "coverage_of_the_worst_class": np.nanmean(coverages, axis=0).min(),
        "referred_everything": np.mean([draw["referred"] == 1 for draw in draws]),
    }
    for key in ("coverage", "unfamiliar", "referred"):
        found[key] = np.mean([draw[key] for draw in draws])
    return {key: round(float(value), 4) for key, value in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as for `ensmix fit`, with 1,500 images or more")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--width", type=int, default=256, help="of the heads' hidden layer")
    parser.add_argument("--epochs", type=int, help="fewer than the recipe's make a draw quicker")
    arguments = parser.parse_args()
    keys = {"predictor.coverage": _COVERAGE, "predictor.max_error": _MAX_ERROR}
    keys |= {"train.epochs": arguments.epochs} if arguments.epochs else {}
    pool = Pool(arguments.data, keys | {"network.widths": (arguments.width,)})
    both = zip(*(one_draw(pool, seed) for seed in range(arguments.draws)), strict=True)
    for way, draws in zip(("out of fold", "held out"), both, strict=True):
        print(json.dumps({"data": arguments.data.name, "fitted": way} | summary(draws)))


if __name__ == "__main__":
    main()
