"""What the ensembles whose members share their kernels have in common."""

import re

import flax.linen as nn
from flax.traverse_util import flatten_dict

from ensmix.core.types import PyTree
from ensmix.ensembles.base import Ensemble

_FACTOR = re.compile(r"(.*)(?:\.r|[._]r\.mean)")


class Factored(Ensemble):
    """Members share every kernel and have their own factors, so they can have their own norms."""

    sync_batch_norm: bool = False
    """SyncEnsemble BN: a scale, an offset and statistics for each member."""

    @nn.nowrap
    def unfactored(self, params: PyTree) -> list[str]:
        """Lists the matrices that all members share whole, unless the network intends that."""
        if self.size == 1 or getattr(self.network, "shares_flax_layers", False):
            return []
        leaves = {".".join(path): leaf for path, leaf in flatten_dict(params).items()}
        # A layer's factor is LAYER.r or, if it is Gaussian, LAYER.r.mean or LAYER_r.mean.
        factored = {found[1] for name in leaves if (found := _FACTOR.fullmatch(name))}
        return [
            name
            for name, leaf in leaves.items()
            if name.endswith(".kernel") or (leaf.ndim > 1 and self.size not in leaf.shape[:2])
            if name.rpartition(".")[0] not in factored
        ]
