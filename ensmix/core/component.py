"""The base class of all components, and the annotations that give their keys a range."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar

from annotated_types import Ge, Gt, Interval

from ensmix.core.errors import InputError

if TYPE_CHECKING:
    from ensmix.core.context import Context

PositiveInt = Annotated[int, Gt(0)]
Count = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Interval(ge=0, le=1)]
Seed = Annotated[int, Interval(ge=0, lt=2**32)]

_T = TypeVar("_T")
NOT_A_KEY = "not a config key"
Derived = Annotated[_T, NOT_A_KEY]
"""A field that `Component.in_context` fills in, and that a config cannot set."""


class Usual:
    """Marks a value that a default or a recipe chose, and that `train.start_from` may change.

    It equals the plain value. Setting the key replaces it, and so does storing the config.
    """


class UsualNumber(Usual, float):
    pass


class UsualText(Usual, str):
    __slots__ = ()


class Component:
    """A dataclass whose fields are its config keys, apart from those marked `Derived`."""

    needs_images: ClassVar[bool] = False

    @classmethod
    def in_context(cls, context: "Context", **keys: Any) -> Self:
        """Makes the component from its config keys. Override it to fill in `Derived` fields."""
        return cls(**keys)


def check_images(input_shape: tuple[int, ...], origin: str, *parts: Any) -> None:
    """Refuses a part that needs images, if `origin`, a source or an encoder, gives vectors."""
    for part in parts:
        if part.needs_images and len(input_shape) != 3:
            raise InputError(
                f"{type(part).__name__} works only on images, but {origin} holds vectors of shape "
                f"{input_shape}. Choose another, or other data."
            )
