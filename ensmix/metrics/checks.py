"""Checks on predictions that come from outside. Rows are counted from 0."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from ensmix.core.errors import InputError
from ensmix.metrics.predictions import pieces

# The most that bfloat16, the coarsest float in use, can change a sum of probabilities.
_FLOAT_TOLERANCE = 0.005
_MOST_BINS = 1000
_EXAMPLES_TRIED, _ROUGHLY, _STANDARD_ERRORS = 1000, 0.05, 4


def check_bins(bins: int) -> None:
    if not isinstance(bins, int | np.integer) or not 1 <= bins <= _MOST_BINS:
        raise InputError(f"The ECE cannot have {bins} bins. Give from 1 to {_MOST_BINS:,}.")


def are_percentages(sums: np.ndarray) -> bool:
    """Returns whether rows with these sums add up to 100, give or take rounding."""
    return bool(np.mean(np.abs(sums - 100) <= 2) > 0.9)


def axes_order(values: np.ndarray, labels: np.ndarray, *, are_probs: bool) -> tuple[int, ...]:
    """Returns the order of the axes that gives `[N, C]` or `[N, members, C]`.

    The order that they have stands, unless it cannot be right, or tells nothing of the labels
    where exactly one other order does.
    """
    usual = tuple(range(values.ndim))
    if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "biuf":
        return usual
    if not labels.size or labels.dtype.kind not in "biuf":
        return usual
    is_one_hot = labels.ndim == 2 and labels.shape[1] > 1
    classes = labels.argmax(axis=1) if is_one_hot else labels.ravel()
    possible, telling = [], []
    for order in itertools.permutations(usual):
        turned = values.transpose(order)
        has_room = max(1, classes.max()) < turned.shape[-1]
        is_numbered_from_one = order == usual and classes.min() >= 1  # That has its own error.
        if len(turned) != len(classes) or not (has_room or is_numbered_from_one):
            continue
        rows = slice(None, None, 1 + len(classes) // _EXAMPLES_TRIED)
        some = turned[rows].reshape(len(classes[rows]), -1, turned.shape[-1])
        if not are_probs or np.median(np.abs(some.sum(axis=-1) - 1)) < _ROUGHLY:
            possible.append(order)
            telling += [order] * _beats_chance(some.mean(axis=1).argmax(axis=1), classes[rows])
    survivors = telling or possible
    if usual in survivors or not survivors:
        return usual
    if len(survivors) > 1:
        raise InputError(
            f"The predictions have the shape {values.shape}, whose axes could be in several "
            "orders. Transpose them to [examples, members, classes]."
        )
    return survivors[0]


def _beats_chance(said: np.ndarray, labels: np.ndarray) -> bool:
    chance = np.mean(said[:, None] == labels[None])
    noise = (chance * (1 - chance) / len(labels)) ** 0.5
    return bool(np.mean(said == labels) > chance + _STANDARD_ERRORS * noise)


def validate_probs(values: ArrayLike) -> np.ndarray:
    """Returns `values` as `[N, members, C]`, if they are probabilities up to rounding."""
    probs = _with_member_axis(values, "probs")
    _refuse(np.isnan(probs), "probs holds a NaN. Mend or drop that row.")
    sums = probs.sum(axis=-1, dtype=np.float64)
    if are_percentages(sums):
        raise InputError("The rows of probs sum to 100, not 1. Divide them by 100.")
    remedy = "If they are logits, pass them as logits."
    is_outside = (probs.min(axis=-1) < 0) | (probs.max(axis=-1) > 1 + _FLOAT_TOLERANCE)
    _refuse(is_outside, f"probs is outside [0, 1]. {remedy}")

    wrong = np.abs(sums - 1) > _FLOAT_TOLERANCE
    for rows in pieces(probs) if wrong.any() else ():
        off = wrong[rows].copy()
        wrong[rows][off] = ~_rounding_explains(probs[rows][off], sums[rows][off])
    if wrong.any():
        _refuse(wrong, f"probs sums to {sums[wrong][0]:.4g}, not 1. {remedy}")
    return probs


def validate_and_softmax(values: ArrayLike, *, overwrite: bool = False) -> np.ndarray:
    """Returns probabilities `[N, members, C]`. A logit of minus infinity rules its class out."""
    result = _with_member_axis(values, "logits").astype(np.float64, copy=not overwrite)
    top = result.max(axis=-1, keepdims=True)
    _refuse(~np.isfinite(top), "logits holds a NaN or an infinity. Mend or drop that row.")
    result -= top
    np.exp(result, out=result)
    result /= result.sum(axis=-1, keepdims=True)
    return result


def validate_labels(values: ArrayLike, count: int, num_classes: int) -> np.ndarray:
    """Returns class numbers `[N]`, given class numbers or one-hot rows."""
    labels = np.asarray(values)
    if labels.shape == (count, num_classes) and labels.dtype.kind in "biuf":
        is_one_hot = (np.count_nonzero(labels, axis=1) == 1) & (labels.sum(axis=1) == 1)
        _refuse(~is_one_hot, "labels is not one-hot. Give each example exactly one class.")
        labels = labels.argmax(axis=1)
    if labels.shape not in ((count,), (count, 1)) or labels.dtype.kind not in "biuf":
        raise InputError(
            f"labels has shape {labels.shape} and type {labels.dtype}. "
            f"Give one class number for each of the {count} predictions."
        )
    _refuse(
        ~np.isin(labels, np.arange(num_classes)),
        f"labels is not a class. Number the classes from 0 to {num_classes - 1}.",
    )
    return labels.reshape(count).astype(np.int64)


def _with_member_axis(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim not in (2, 3) or array.size == 0 or array.shape[-1] < 2:
        raise InputError(
            f"{name} has shape {array.shape}. Give [N, C] or [N, members, C], "
            "with at least one row and a column for each of two or more classes."
        )
    if array.dtype.kind != "f":
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold only numbers: {error}.") from error
    return array if array.ndim == 3 else array[:, None]


def _rounding_explains(rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Returns whether each row may have summed to 1 before rounding to the decimals it shows."""
    # Any value may have been rounded down, but a zero cannot have been rounded up.
    rounded_values = np.where(sums > 1, np.count_nonzero(rows, axis=-1), rows.shape[-1])
    precision = np.finfo(rows.dtype).eps
    explained = np.zeros(len(rows), bool)
    for decimals in range(2, 7):
        scaled = rows.astype(np.float64) * 10**decimals
        shown = np.isclose(scaled, np.round(scaled), rtol=2 * precision, atol=0).all(axis=-1)
        slack = rounded_values * 0.5 * 10**-decimals + 2 * precision
        explained |= shown & (np.abs(sums - 1) <= slack)
    return explained & (sums > 0)


def _refuse(wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        row = np.unravel_index(wrong.argmax(), wrong.shape)[0]
        raise InputError(f"Row {row} of {problem}")
