"""The type of a run's results, which are the content of `results.json`.

They are plain dictionaries, as users get them. These types list the keys that readers rely on.
"""

import functools
from collections.abc import Mapping
from typing import Any, NotRequired, cast

import pydantic
from typing_extensions import TypedDict  # Pydantic refuses Python's own before 3.12.

from ensmix.core.dataset import FITTING_SPLITS, Dataset, checksum


class Figures(TypedDict):
    accuracy: float
    nll: float
    brier: float
    confidence_gap: float
    ece: float


class FiguresWithNoise(Figures):
    accuracy_low: float
    accuracy_high: float
    confidence_gap_low: float
    confidence_gap_high: float
    ece_low: float
    ece_high: float
    ece_floor: float


class AllFigures(FiguresWithNoise):
    adaptive_ece: float
    sce: float
    ace: float
    tace: float
    aurc: NotRequired[float]
    """A migrated export may lack it, since it has no predictions to compute it from."""


class Headline(TypedDict):
    count: int
    ensemble: Figures
    individual: Figures


class Subset(TypedDict):
    """The figures of one class or one group, whose number is under the key "class" or "group"."""

    count: int
    ensemble: FiguresWithNoise
    individual: FiguresWithNoise


_Class = TypedDict("_Class", {"class": int})


class ClassSubset(Subset, _Class):
    pass


class BestTemperature(TypedDict):
    best: float
    nll: float
    ece: float


class Diversity(TypedDict):
    disagreement: float
    mutual_information: float
    accuracy_gain: float
    nll_gain: float
    collapsed: bool | None


class SplitResults(TypedDict):
    count: int
    ensemble: AllFigures
    individual: AllFigures
    temperature: BestTemperature
    classes: list[ClassSubset]
    groups: NotRequired[list[Subset]]
    diversity: NotRequired[Diversity]


class Referral(TypedDict):
    referred: float
    accepted_error: float | None
    class_answers: list[int]
    class_errors: list[int]


class Choice(Referral):
    """What another limit on the error rate would have done."""

    max_error: float


class MeasuredSafeguards(Referral):
    coverage: float
    class_coverage: list[float | None]
    set_size: float
    unfamiliar: float
    choices: list[Choice]
    differences: list[str]
    class_misses: list[int]
    """How many examples of each class were answered alone as another."""


class SafeguardResults(TypedDict):
    """The fields of `Safeguards`, with None for infinity, and how they fare on the test split."""

    counts: list[int]
    by_unit: bool
    temperature: float
    coverage: float
    per_class: bool
    least_probabilities: list[float]
    max_error: float
    least_confidence: float | None
    per_class_error: bool
    class_probabilities: list[float]
    class_confidences: list[float | None]
    class_shares: list[float]
    out_of_fold: bool
    false_alarms: float
    most_distance: float | None
    distances: list[float]
    confidences: list[float]
    limits: list[float]
    least_confidences: list[list[float | None]]
    lowest_limit: float
    examples_needed: float | None
    catch: list[float]
    is_rare: list[bool]
    class_units: list[int]
    least_suspicions: list[float | None]
    expected_misses: list[float]
    test: MeasuredSafeguards


class TestData(TypedDict):
    """The identity of the test split, so that only like is compared with like."""

    name: str
    checksum: str


class Cost(TypedDict):
    parameters: int
    train_seconds: float


class ShiftResults(Headline):
    source: str
    checksum: str


class Results(TypedDict):
    """Every other held-out split has an entry like `test`, under its own name."""

    test: SplitResults
    data: TestData
    cost: Cost
    warnings: list[str]
    """The faults of the data, in counts. They name no file."""
    test_checksums: NotRequired[dict[str, str]]
    """The checksum of each further test set."""
    bursts: NotRequired[dict[str, Any]]
    """The fields of `Bursts`, if the photos came in bursts."""
    validation: NotRequired[SplitResults]
    calibration: NotRequired[SplitResults]
    out_of_fold: NotRequired[Headline]
    safeguards: NotRequired[SafeguardResults]
    usual_pixels: NotRequired[dict[str, list[float]]]
    """The percentiles of some traits of the held-out images, by which drift is noticed."""
    is_calibration_data: NotRequired[bool]
    """Whether the safeguards were fitted on the test split itself, as in a recalibrated export."""
    changes: NotRequired[dict[str, Any]]
    """What got better or worse since the run that this one updates."""
    missing: NotRequired[list[str]]
    """The evaluators whose files could not be downloaded."""
    # Each evaluator's figures are under its name.
    audit: NotRequired[dict[str, int]]
    damage: NotRequired[Headline]
    ood: NotRequired[dict[str, dict[str, Any]]]
    probe: NotRequired[dict[str, dict[str, Any]]]
    shift: NotRequired[ShiftResults]


def names_of_tests(results: Mapping[str, Any]) -> list[str]:
    """Returns "test", and then the names of any further test sets."""
    splits = (key for key, value in results.items() if isinstance(value, Mapping))
    scored = {key for key in splits if {"ensemble", "classes"} <= results[key].keys()}
    return ["test", *sorted(scored - {"test", *FITTING_SPLITS})]


def are_of_other_tests(results: Results, dataset: Dataset) -> bool:
    """Returns whether any test set that was scored has since changed, or is gone."""
    scored = {"test": results["data"]["checksum"]} | results.get("test_checksums", {})
    splits = dataset.splits
    return any(name not in splits or checksum(splits[name]) != was for name, was in scored.items())


def check_results(content: Mapping[str, Any]) -> Results:
    """Returns `content` as it is, or raises pydantic's `ValidationError`."""
    _adapter().validate_python(content)
    return cast(Results, content)


@functools.cache
def _adapter() -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(Results)
