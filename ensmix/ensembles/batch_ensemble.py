"""BatchEnsemble (Wen, Tran and Ba 2020, arXiv:2002.06715)."""

import dataclasses
from typing import Annotated, Any

import flax.linen as nn
import jax
from annotated_types import Le
from jaxtyping import Array, Float

from ensmix.core.component import PositiveInt, UsualNumber
from ensmix.core.errors import InputError
from ensmix.core.types import Batch, Convolve, Criterion, PyTree
from ensmix.ensembles.base import masked_mean
from ensmix.ensembles.factored import Factored
from ensmix.layers import BatchEnsembleConv, BatchEnsembleDense
from ensmix.layers.batch_norm import normalised
from ensmix.layers.conversion import Conversion


class BatchEnsemble(Factored):
    """Members share every kernel, and differ by a low-rank factor on each."""

    short_name = "batch_ensemble"

    random_sign_init: Annotated[float, Le(1)] = UsualNumber(-0.5)
    """At v <= 0, r and s start as Normal(1, -v); at v > 0, as +1 with probability v, else -1."""
    rank: PositiveInt = 1
    """Each factor's rank. It multiplies a layer's cost."""
    learned_weights: bool = False
    """Weight the members by a softmax of K parameters, and train on that mixture's loss."""

    def __post_init__(self) -> None:
        if self.learned_weights and self.sampler != "tiled":
            raise InputError(
                "ensemble.learned_weights mixes the members' predictions for one image, but the "
                f"{self.sampler} sampler shows them different ones. Set ensemble.sampler to tiled."
            )
        super().__post_init__()

    def setup(self) -> None:
        if self.learned_weights:
            self.param("member_logits", nn.initializers.zeros, (self.size,))

    def __call__(self, inputs: Float[Array, "B K ..."], *, train: bool) -> Float[Array, "B K C"]:
        if not self.converts_layers or getattr(self.network, "shares_flax_layers", False):
            return super().__call__(inputs, train=train)
        conversion = Conversion(
            rows=inputs.shape[0],
            members=self.size,
            random_sign_init=self.random_sign_init,
            rank=self.rank,
            sync_batch_norm=self.sync_batch_norm,
        )
        with nn.intercept_methods(conversion):
            return super().__call__(inputs, train=train)

    def layers(self, train: bool) -> "_Layers":
        factors = {"random_sign_init": self.random_sign_init, "rank": self.rank}
        return _Layers(train, factors, self.sync_batch_norm, self.norm_groups, self.convolve)

    @nn.nowrap
    def log_weights(self, params: PyTree) -> Float[Array, " K"]:
        if not self.learned_weights:
            return super().log_weights(params)
        return jax.nn.log_softmax(params["member_logits"])

    @nn.nowrap
    def loss(
        self,
        params: PyTree,
        logits: Float[Array, "B K C"],
        batch: Batch,
        criterion: Criterion,
    ) -> Float[Array, ""]:
        if not self.learned_weights:
            return super().loss(params, logits, batch, criterion)
        weighted = jax.nn.log_softmax(logits) + self.log_weights(params)[None, :, None]
        # Under mixup each member has its own target for a row.
        targets, mixture = batch.targets.mean(axis=1), jax.nn.logsumexp(weighted, axis=1)
        as_one = jax.tree.map(lambda x: x[:, :1], batch).replace(targets=targets[:, None])
        by_row = criterion(mixture[:, None], as_one)[:, 0]
        return masked_mean(by_row, batch.mask.all(axis=1))


@dataclasses.dataclass(frozen=True)
class _Layers:
    train: bool
    factors: dict[str, Any]
    sync_batch_norm: bool
    norm_groups: int
    convolve: Convolve

    def conv(
        self,
        x: Array,
        features: int,
        size: int,
        *,
        stride: int = 1,
        padding: str = "SAME",
        name: str,
    ) -> Array:
        return BatchEnsembleConv(
            features,
            (size, size),
            stride,
            padding,
            **self.factors,
            convolve=self.convolve,
            name=name,
        )(x)

    def dense(self, x: Array, features: int, *, name: str) -> Array:
        return BatchEnsembleDense(features, **self.factors, name=name)(x)

    def norm(self, x: Array, *, relu: bool = False, name: str) -> Array:
        return normalised(x, self.sync_batch_norm, self.train, relu, name, self.norm_groups)
