"""What a user may ask a model to promise. `Safeguards` has the thresholds that keep it."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from annotated_types import Interval

from ensmix.core.errors import InputError, nearest


@dataclasses.dataclass(frozen=True, kw_only=True)
class Promises:
    max_error: Annotated[float, Interval(ge=1e-4, lt=1)] = 0.05
    """The error limit among unreferred predictions."""
    per_class_error: bool = False
    """Promise `max_error` for each predicted class."""
    catch: tuple[Annotated[float, Interval(ge=0, lt=1)], ...] = ()
    """For each class, the share that must be answered as that class or referred, or 0 for none."""
    protect_rare: bool = True
    """Refer an input that may be of a rare class, so that about a tenth of that class is missed."""
    coverage: Annotated[float, Interval(gt=0, lt=1)] = 0.9
    """How often a prediction set should hold the true class."""
    per_class: bool = False
    """Promise `coverage` for each class."""
    class_shares: tuple[Annotated[float, Interval(ge=0, le=1)], ...] = ()
    """The share of each class that is expected in use. By default, as in the labelled data."""
    false_alarms: Annotated[float, Interval(gt=0, lt=1)] = 0.01
    """The share of ordinary inputs to call unfamiliar, if the inner predictor gives a distance."""


PROMISES = tuple(field.name for field in dataclasses.fields(Promises))
BY_CLASS = "catch", "class_shares"
"""The promises that a user gives by the classes' names, and a config holds in their order."""


def given(**promises: Any) -> dict[str, Any]:
    """Leaves out the arguments that are None, since those promises stay as they are."""
    return {key: value for key, value in promises.items() if value is not None}


def in_class_order(key: str, named: Mapping[Any, float], names: Sequence[str]) -> tuple[float, ...]:
    """Returns the share that the argument `key` gives to each class, or 0 if it gives none."""
    if not isinstance(named, Mapping):
        raise InputError(f"`{key}` is {named!r}. Give it as {{{names[0]!r}: 0.9}}.")
    shares = {str(name): share for name, share in named.items()}
    for name in shares.keys() - set(names):
        raise InputError(
            f"`{key}` names {name!r}, which is no class. Is it {nearest(name, names)!r}?"
        )
    return tuple(shares.get(name, 0.0) for name in names) if shares else ()
