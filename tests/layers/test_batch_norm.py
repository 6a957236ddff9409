import flax.linen as nn
import jax
import numpy as np
import pytest

from ensmix.layers import SyncEnsembleBatchNorm
from ensmix.layers.batch_norm import SharedBatchNorm


@pytest.mark.usefixtures("strict_dtypes")
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    ("layer", "axis", "prefix"),
    [(SharedBatchNorm, -1, ""), (SyncEnsembleBatchNorm, (1, -1), "member_")],
)
def test_agrees_with_flax(layer, axis, prefix, frozen):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(6, 3, 4, 4, 5)) + np.arange(3).reshape(3, 1, 1, 1)).astype(np.float32)
    flax_norm = nn.BatchNorm(frozen, axis, momentum=0.9, epsilon=1e-5)
    theirs = jax.tree.map(
        lambda leaf: rng.uniform(0.5, 2, leaf.shape).astype(np.float32),
        flax_norm.init(jax.random.key(0), x),
    )
    scale, bias = theirs["params"]["scale"], theirs["params"]["bias"]
    ours = theirs | {"params": {f"{prefix}scale": scale, f"{prefix}offset": bias}}

    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5),
        layer(frozen).apply(ours, x, mutable="batch_stats"),
        flax_norm.apply(theirs, x, mutable="batch_stats"),
    )
