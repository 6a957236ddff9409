"""BatchEnsemble (Wen, Tran and Ba 2020, arXiv:2002.06715)."""

import dataclasses
from typing import Annotated

import flax.linen as nn
from annotated_types import Le
from jaxtyping import Array

from ensmix.ensembles.base import Ensemble
from ensmix.layers import BatchEnsembleConv, BatchEnsembleDense, SyncEnsembleBatchNorm
from ensmix.layers.batch_norm import SharedBatchNorm
from ensmix.layers.convolution import Convolve


class BatchEnsemble(Ensemble):
    """Members share every kernel, and differ by a rank-1 factor on each."""

    short_name = "batch_ensemble"

    random_sign_init: Annotated[float, Le(1)] = -0.5
    """At v <= 0, r and s start as Normal(1, |v|); at v > 0, as +1 with probability v, else -1."""
    sync_batch_norm: bool = False
    """SyncEnsemble BN: a scale, an offset and statistics for each member."""

    def layers(self, train: bool) -> "_Layers":
        return _Layers(train, self.random_sign_init, self.sync_batch_norm, self.convolve)


@dataclasses.dataclass(frozen=True)
class _Layers:
    train: bool
    random_sign_init: float
    sync_batch_norm: bool
    convolve: Convolve

    def conv(self, x: Array, features: int, size: int, *, stride: int = 1, name: str) -> Array:
        return BatchEnsembleConv(
            features,
            (size, size),
            stride,
            random_sign_init=self.random_sign_init,
            convolve=self.convolve,
            name=name,
        )(x)

    def dense(self, x: Array, features: int, *, name: str) -> Array:
        return BatchEnsembleDense(features, random_sign_init=self.random_sign_init, name=name)(x)

    def norm(self, x: Array, *, relu: bool = False, name: str) -> Array:
        batch_norm = SyncEnsembleBatchNorm if self.sync_batch_norm else SharedBatchNorm
        y = batch_norm(not self.train, name=name)(x)
        return nn.relu(y) if relu else y
