"""The model as an objective sees it, for the length of one pass of a step."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from ensmix.augment.chain import Kinds
from ensmix.core.dataset import Preprocess
from ensmix.core.errors import InputError
from ensmix.core.types import Batch, Criterion, PyTree

if TYPE_CHECKING:
    from ensmix.ensembles import Ensemble


class Outputs(NamedTuple):
    logits: Float[Array, "B K C"]
    features: Float[Array, "B K F"]
    """The input of each member's head. It is None for an ensemble that sows no features."""


class FirstPass(NamedTuple):
    """What a step keeps of the objective's first training pass."""

    batch: Batch
    logits: Float[Array, "B K C"]
    statistics: dict[str, PyTree]
    sown_loss: Float[Array, ""]


@dataclasses.dataclass(kw_only=True)
class Learner:
    """Only the first training pass updates batch norm's running statistics.

    Its first batch also gives the logged loss and accuracy, and is what augmentations `observe`.
    """

    ensemble: "Ensemble"
    variables: PyTree
    preprocess: Preprocess
    criterion: Criterion
    """The config's loss, for each row and member."""
    loaded: PyTree
    """What the objective's `load` returned."""
    keys: dict[str, PRNGKeyArray]
    draw: Callable[[Kinds, Kinds, int], Batch]
    first_pass: FirstPass | None = None
    _turns: Iterator[int] = dataclasses.field(default_factory=lambda: itertools.count(1))

    def __call__(self, batch: Batch) -> Outputs:
        """Makes a training pass."""
        return self.together(batch)[0]

    def together(self, *batches: Batch) -> list[Outputs]:
        """Makes one training pass over several batches, which share batch norm's statistics."""
        count, is_first = len(batches), self.first_pass is None
        # Interleaved, so that every row stays on its device.
        inputs = jax.lax.collapse(jnp.stack([batch.inputs for batch in batches], axis=1), 0, 2)
        keys = self.keys if is_first else {name: self.key() for name in self.keys}
        logits, updated = self._train(inputs, keys)
        features = updated.pop("intermediates", {}).get("features", [None])[0]
        parts = jax.tree.map(
            lambda x: x.reshape(-1, count, *x.shape[1:]), Outputs(logits, features)
        )
        outputs = [jax.tree.map(lambda x, n=n: x[:, n], parts) for n in range(count)]
        if is_first:
            sown: Any = sum(jnp.sum(term) for term in jax.tree.leaves(updated.pop("losses", {})))
            self.first_pass = FirstPass(batches[0], outputs[0].logits, updated, sown)
        return outputs

    def predict(self, inputs: Float[Array, "B K ..."]) -> Float[Array, "B K C"]:
        """Gives logits as in prediction. It changes nothing, so it works inside `jax.grad`."""
        logits: Any = self.ensemble.apply(self.variables, self.preprocess(inputs), train=False)
        return logits

    def head(self, features: Float[Array, "B K F"]) -> Float[Array, "B K C"]:
        """Applies only the last layer. Call it after a training pass."""
        used = 0

        def give_features(call: Callable, args: Any, kwargs: Any, context: Any) -> Any:
            nonlocal used
            if (context.module.name, context.method_name) != ("head", "__call__"):
                return call(*args, **kwargs)
            first, used = used, used + args[0].shape[1]  # Each member may have a head of its own.
            return call(features[:, first:used], *args[1:], **kwargs)

        # Nothing reads what the layers below the head give, so XLA leaves them out.
        blank = jnp.zeros((len(features), *self.recorded().batch.inputs.shape[1:]))
        with nn.intercept_methods(give_features):
            logits, _ = self._train(blank, {name: self.key() for name in self.keys})
        if not used:
            raise InputError(f"{type(self.ensemble).__name__} has no layer called head. Name one.")
        return logits

    def view(self, *, skip: Kinds = (), redraw: Kinds = ()) -> Batch:
        """Augments the batch's examples again, with the same random draws.

        It leaves out the augmentations of the classes `skip`, and draws afresh those of `redraw`.
        """
        return self.draw(skip, redraw, next(self._turns))

    def key(self) -> PRNGKeyArray:
        """Returns a new random key."""
        return jax.random.fold_in(self.keys["sample"], next(self._turns))

    def loss(self, logits: Float[Array, "B K C"], batch: Batch) -> Float[Array, ""]:
        """Returns the config's loss over all rows and members, as plain training has it."""
        return self.ensemble.loss(self.variables["params"], logits, batch, criterion=self.criterion)

    def average(self, values: Float[Array, "B K"], batch: Batch) -> Float[Array, ""]:
        """Reduces a further term over the rows and the members, as `loss` does."""
        return self.ensemble.reduce(values, batch.mask)

    def recorded(self) -> FirstPass:
        if self.first_pass is None:
            raise InputError("The objective has made no training pass. Call model(batch) first.")
        return self.first_pass

    def _train(self, inputs: Array, keys: dict[str, PRNGKeyArray]) -> tuple[Array, dict[str, Any]]:
        mutable = [*(self.variables.keys() - {"params"}), "losses", "intermediates"]
        logits, updated = self.ensemble.apply(
            self.variables, self.preprocess(inputs), train=True, rngs=keys, mutable=mutable
        )
        return logits, dict(updated)
