import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest

from ensmix import InputError
from ensmix.core.dataset import Preprocess, to_float
from ensmix.core.model import Model
from ensmix.ensembles.batch_ensemble import BatchEnsemble
from ensmix.ensembles.deep import Deep
from ensmix.ensembles.mimo import MIMO
from ensmix.ensembles.multi_view import MultiView
from ensmix.ensembles.single import Single
from ensmix.networks.convnet import ConvNet
from ensmix.networks.mlp import MLP
from ensmix.networks.resnet import ResNet
from ensmix.networks.whitened import WhitenedNet
from ensmix.networks.wide_resnet import WideResNet
from ensmix.predictors.mc_dropout import MCDropout
from ensmix.predictors.members import Members
from ensmix.predictors.mirror import Mirror
from ensmix.predictors.tt_aug import TTAug
from ensmix.predictors.tt_mixup import TTMixup
from ensmix.predictors.weighted import Weighted
from ensmix.runtime.onnx.conversion import to_onnx

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 9, 10, 3), np.uint8)
ANY_BATCH = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 9, 10, 3"), np.uint8)
REFERENCES = {
    "inputs": IMAGES[:2],
    "log_probs": np.eye(2, 4, dtype="f4"),
    "lam": np.full(2, 0.8, "f4"),
}


@pytest.mark.parametrize(
    ("ensemble", "predictor"),
    [
        (BatchEnsemble(ResNet((1, 1), 4, True, "imagenet"), 4), Members()),
        (
            BatchEnsemble(WhitenedNet(4, (4,), 1), 5, sync_batch_norm=True, rank=2),
            Mirror(inner=Members()),
        ),
        (
            Deep(ConvNet((4, 4)), 4, size=2),
            TTAug(inner=Members(), members=2, padding=1, fill="reflect"),
        ),
        (MultiView(MLP((5,)), 4, size=5), Members()),
        (MIMO(WideResNet(10, 1), 4), Weighted(inner=Members())),
        (Single(MLP((5,), dropout=0.3), 4), MCDropout(members=2)),
        (Single(MLP((5,)), 4), TTMixup(inner=Members(), members=2)),
    ],
    ids=lambda part: part.short_name,
)
def test_onnxruntime_gives_what_jax_does(ensemble, predictor):
    blank, random = jnp.zeros((1, ensemble.size, 9, 10, 3)), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: ensemble.init(jax.random.key(0), blank, train=False))
    variables = {
        name: jax.tree.map(
            lambda x, low=low: random.uniform(low, 1, x.shape).astype("f4"), shapes[name]
        )
        for name, low in {"params": -1, "batch_stats": 0.1}.items()
        if name in shapes
    }
    model = Model(variables, ensemble, Preprocess((0.5,) * 3, (0.3,) * 3), 4)
    bound = predictor.bind(model, {"inner": {}, "references": REFERENCES})

    def function(images):
        found = jax.tree.map(jnp.asarray, bound)(jax.random.key(0), to_float(images))
        return {"mean": found.log_probs, "members": found.members}

    session = onnxruntime.InferenceSession(to_onnx(function, "inputs", ANY_BATCH))
    for ours, expected in zip(
        session.run(None, {"inputs": IMAGES}), jax.jit(function)(IMAGES).values(), strict=True
    ):
        # Random weights give huge logits, and a difference of two is as coarse as they are.
        rounding = 1e-4 + 2e-6 * np.abs(expected).max()
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=rounding)
        assert np.ptp(expected, axis=0).max() > 1e-3


def test_an_operation_that_it_does_not_know_is_named():
    with pytest.raises(InputError, match=r"JAX's sin.*onnx=False"):
        to_onnx(lambda x: {"sine": jnp.sin(to_float(x))}, "inputs", ANY_BATCH)
