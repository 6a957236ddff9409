"""The headline figures. All are fractions, summed in float64."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensmix.core.errors import InputError
from ensmix.metrics import calibration, checks, diversity, noise
from ensmix.metrics.binned_errors import adaptive_ece, binned_errors
from ensmix.metrics.calibration import ECE_BINS
from ensmix.metrics.noise import Estimate, estimate_mean
from ensmix.metrics.predictions import PROBABILITY_FLOOR, LabelledPredictions, pieces
from ensmix.metrics.selective import aurc
from ensmix.metrics.temperature import best_temperature, log_scaled

Examples = dict[str, np.ndarray]
"""Each example's part in a figure, and its "confidence": `[N]`, or `[N, members]`."""


def figures(probs: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Returns the accuracy, NLL, Brier score, ECE and confidence gap of `probs[N, C]`."""
    return _figures(_example_figures(probs, labels))


def estimates(probs: np.ndarray, labels: np.ndarray) -> dict[str, Estimate]:
    """Returns the figures of `probs[N, C]` with their noise, to pair with another model's."""
    examples, count = _example_figures(probs, labels), len(labels)
    confidence, right = examples.pop("confidence"), examples["accuracy"]
    means = {name: estimate_mean(values, count) for name, values in examples.items()}
    return means | {
        "ece": noise.ece(confidence, right, count),
        "aurc": aurc(confidence, ~right, count),
    }


def headline(predictions: LabelledPredictions) -> dict[str, Any]:
    """Returns the count, and the `figures` of the ensemble and of its members."""
    return _measure_views(_examples(predictions), _figures)


def with_noise(predictions: LabelledPredictions) -> dict[str, Any]:
    """Returns the headline and the AURC, each with an interval, and each ECE with its floor."""
    return _measure_views(_examples(predictions), _figures_with_noise)


def summarise(predictions: LabelledPredictions, bins: int = ECE_BINS) -> dict[str, Any]:
    """Returns one split's entry in `results.json`: every metric, and the main ones by class."""
    views, labels, members = _examples(predictions), predictions.labels, predictions.member_probs
    with ThreadPoolExecutor(1) as beside:  # NumPy releases the GIL, so this halves the time.
        pooled = predictions.views()
        errors = {view: beside.submit(binned_errors, *pooled[view], len(labels)) for view in views}
        summary = _measure_views(views, _figures_with_noise, bins)
        summary["temperature"] = _best_temperature_figures(predictions.probs, labels, bins)
        summary["classes"] = _figures_by_value(views, labels, "class", bins)
    for view in pooled:
        summary[view] |= errors.get(view, errors["ensemble"]).result()
    if members.shape[1] > 1:
        mean = _transformed_examples(
            lambda rows: rows.mean(axis=1, dtype=np.float64), members, labels
        )
        summary["diversity"] = diversity.summary(members, _figures(mean), summary["individual"])
    if predictions.groups is not None:
        summary["groups"] = _figures_by_value(views, predictions.groups, "group", bins)
    return summary


def summarise_top(
    labels: np.ndarray, classes: np.ndarray, confidence: np.ndarray, bins: int = ECE_BINS
) -> dict[str, Any]:
    """Returns the part of `summarise` that needs only each predicted class and its probability."""
    views = {"ensemble": _top_examples(classes == labels, confidence)}
    summary = _measure_views(views, _figures_with_noise, bins)
    adaptive = adaptive_ece(confidence, classes == labels, len(labels))
    summary |= {view: summary[view] | adaptive for view in ("ensemble", "individual")}
    return summary | {"classes": _figures_by_value(views, labels, "class", bins)}


def _examples(predictions: LabelledPredictions) -> dict[str, Examples]:
    """Returns the `Examples` of each view. A lone member has no "individual" view."""
    views, count = predictions.views(), len(predictions.labels)
    if np.array_equal(views["ensemble"][0], views["individual"][0]):
        del views["individual"]
    return {
        view: {name: values.reshape(count, -1) for name, values in _example_figures(*pair).items()}
        for view, pair in views.items()
    }


def _measure_views(
    views: Mapping[str, Examples], measure: Callable[[Examples, int], dict], bins: int = ECE_BINS
) -> dict[str, Any]:
    ensemble = measure(views["ensemble"], bins)
    individual = measure(views["individual"], bins) if "individual" in views else dict(ensemble)
    count = len(views["ensemble"]["accuracy"])
    return {"count": count, "ensemble": ensemble, "individual": individual}


def _top_examples(right: np.ndarray, confidence: np.ndarray, **others: np.ndarray) -> Examples:
    confidence = confidence.astype(np.float64)
    gap = right - confidence
    return {"accuracy": right, **others, "confidence_gap": gap, "confidence": confidence}


def _example_figures(probs: np.ndarray, labels: np.ndarray) -> Examples:
    classes, confidence = calibration.most_probable(probs)
    of_true_class = probs[np.arange(len(labels)), labels].astype(np.float64)
    return _top_examples(
        classes == labels,
        confidence,
        nll=-np.log(np.maximum(of_true_class, PROBABILITY_FLOOR)),
        brier=np.einsum("nc,nc->n", probs, probs, dtype=np.float64) - 2 * of_true_class + 1,
    )


def _transformed_examples(
    change: Callable[[np.ndarray], np.ndarray], probs: np.ndarray, labels: np.ndarray
) -> Examples:
    """Returns the `Examples` of `change(probs)`, which is computed in pieces to save memory."""
    parts = [_example_figures(change(probs[rows]), labels[rows]) for rows in pieces(probs)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _bin_examples(examples: Examples, bins: int) -> calibration.Calibration:
    return calibration.by_top_confidence(
        examples["confidence"].ravel(), examples["accuracy"].ravel(), bins
    )


def _figures(examples: Examples, bins: int = ECE_BINS) -> dict[str, float]:
    means = {name: float(v.mean()) for name, v in examples.items() if name != "confidence"}
    return means | {"ece": _bin_examples(examples, bins).error}


def _figures_with_noise(examples: Examples, bins: int) -> dict[str, float]:
    found, count = _figures(examples, bins), len(examples["accuracy"])
    found |= noise.interval_of_share(found["accuracy"], count, "accuracy")
    for name, least in (("nll", 0), ("brier", 0), ("confidence_gap", -1)):
        if name in examples:
            found |= noise.interval_of_mean(examples[name].reshape(count, -1).mean(1), name, least)
    confidence, right = examples["confidence"].ravel(), examples["accuracy"].ravel()
    found |= noise.ece(confidence, right, count, bins).interval("ece")
    area = aurc(confidence, ~right, count)
    found |= {"aurc": area.value} | area.interval("aurc")
    return found | {"ece_floor": noise.ece_floor(_bin_examples(examples, bins), count)}


def _best_temperature_figures(probs: np.ndarray, labels: np.ndarray, bins: int) -> dict[str, float]:
    """Fits a temperature on these same examples, so the figures are a diagnosis, not a result."""

    def logits(rows: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(rows, dtype=np.float64)

    best = best_temperature(probs, labels, logits)
    scaled = _transformed_examples(
        lambda rows: np.exp(log_scaled(logits(rows), best)), probs, labels
    )
    found = _figures(scaled, bins)
    return {"best": best, "nll": found["nll"], "ece": found["ece"]}


def _figures_by_value(
    views: Mapping[str, Examples], values: np.ndarray, name: str, bins: int
) -> list[dict]:
    """Returns the figures for each value that occurs."""

    def of_rows(rows: np.ndarray) -> dict[str, Any]:
        taken = {view: {k: v[rows] for k, v in found.items()} for view, found in views.items()}
        return _measure_views(taken, _figures_with_noise, bins)

    order = np.argsort(values, kind="stable")
    present, starts = np.unique(values[order], return_index=True)
    rows_of = dict(zip(present.tolist(), np.split(order, starts[1:]), strict=True))
    # Values with as many rows are resampled alike, and only the last few resamplings are cached.
    by_size = sorted(rows_of, key=lambda value: len(rows_of[value]))
    found = {value: of_rows(rows_of[value]) for value in by_size}
    return [{name: value, **found[value]} for value in rows_of]


def score(
    labels: ArrayLike,
    *,
    probs: ArrayLike | None = None,
    logits: ArrayLike | None = None,
    bins: int = ECE_BINS,
) -> dict[str, Any]:
    """Scores predictions shaped `[N, C]` or `[N, members, C]`, given as `probs` or as `logits`.

    Returns what a run's `results.json` has under "test", with that many `bins` in each ECE.
    """
    checks.check_bins(bins)
    given = {"probs": probs, "logits": logits}
    for kind, values in [(k, np.asarray(v)) for k, v in given.items() if v is not None]:
        order = checks.axes_order(values, np.asarray(labels), are_probs=kind == "probs")
        given[kind] = values.transpose(order)
    return summarise(
        validate_predictions(labels, probs=given["probs"], logits=given["logits"]), bins
    )


def validate_predictions(
    labels: ArrayLike,
    *,
    probs: ArrayLike | None = None,
    logits: ArrayLike | None = None,
    overwrite: bool = False,
) -> LabelledPredictions:
    """Checks predictions from outside. With `overwrite`, it may reuse the memory of `logits`."""
    if probs is not None and logits is None:
        member_probs = checks.validate_probs(probs)
    elif logits is not None and probs is None:
        member_probs = checks.validate_and_softmax(logits, overwrite=overwrite)
    else:
        raise InputError("Give either probs or logits: values are never guessed to be either.")
    count, members, num_classes = member_probs.shape
    lone = member_probs[:, 0].astype(np.float64, copy=False) if members == 1 else None
    return LabelledPredictions(
        probs=member_probs.mean(axis=1, dtype=np.float64) if lone is None else lone,
        member_probs=member_probs,
        labels=checks.validate_labels(labels, count, num_classes),
    )
