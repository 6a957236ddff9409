"""What all components have in common."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:  # Reading photos needs this file, and does not need JAX.
    from ensmix.core.context import Context


class Component:
    """A dataclass whose fields are its config keys, apart from those marked `Derived`."""

    needs_images: ClassVar[bool] = False

    @classmethod
    def in_context(cls, context: "Context", **keys: Any) -> Self:
        """Makes the component from its config keys. Override it to fill in `Derived` fields."""
        return cls(**keys)
