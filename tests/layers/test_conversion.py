import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict

import ensmix
from ensmix.config.experiment import Experiment
from ensmix.deploy.portable import serialise
from ensmix.ensembles import BatchEnsemble
from ensmix.networks import Network
from ensmix.networks.plain import as_network
from ensmix.runs.folder import RunFolder
from ensmix.runtime.onnx.conversion import to_onnx
from ensmix.training import train

IMAGES = np.random.default_rng(0).normal(size=(5, 3, 4, 4, 2)).astype(np.float32)
ANY_BATCH = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("B"), *IMAGES.shape[1:]), np.float32)


class Block(nn.Module):
    def setup(self):
        self.again = nn.Dense(4, use_bias=False)

    def __call__(self, x):
        return self.again(nn.tanh(self.again(x)))


class Ordinary(nn.Module):
    """It knows nothing of ensmix."""

    width: int = 4
    act: Callable = nn.tanh

    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(self.width, (3, 3), feature_group_count=2, use_bias=False)(x)
        x = nn.BatchNorm(use_running_average=not train)(x)
        x = nn.remat(Block)()(self.act(x))
        return nn.DenseGeneral(3, use_bias=False)(x.mean(axis=(1, 2)))


class WithBias(Network):
    @nn.compact
    def __call__(self, x, layers):
        return nn.relu(nn.Dense(6, bias_init=nn.initializers.ones)(x.reshape(*x.shape[:2], -1)))


class WithOwnWeights(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Dense(6)(x.reshape(len(x), -1)) @ self.param("own", nn.initializers.ones, (6, 5))
        return x + nn.Dense(5, name="of_a_table")(jnp.ones((7, 3))).sum()


def features(ensemble, variables, train, inputs=IMAGES):
    _, sown = ensemble.apply(variables, inputs, train=train, mutable=True)
    return sown["intermediates"]["features"][0]


def test_each_member_is_the_plain_model_with_its_own_weights():
    ensemble = BatchEnsemble(as_network(Ordinary)(), 2, size=3, rank=2, sync_batch_norm=True)
    variables = jax.jit(lambda: ensemble.init(jax.random.key(0), IMAGES[:1], train=False))()
    found = jax.jit(features, static_argnums=(0, 2))(ensemble, variables, True)

    inside = {kind: tree["network"]["module"] for kind, tree in jax.device_get(variables).items()}
    flat, alone = (
        flatten_dict(inside),
        jax.jit(lambda v, x: Ordinary().apply(v, x, True, mutable=True)),
    )
    for k in range(3):
        own = {}
        for (*layer, name), value in flat.items():
            if name == "kernel":
                s, r = (flat[*layer, f][:, k] for f in "sr")
                outer = s.T @ r
                if layer[-1] == "Conv_0":  # Each pair of outputs reads one of the two inputs.
                    outer = outer[[0, 0, 1, 1], range(4)]
                own[*layer, name] = value * outer
            elif name not in "sr":
                own[*layer, name] = value[k]
        np.testing.assert_allclose(
            found[:, k], alone(unflatten_dict(own), IMAGES[:, k])[0], atol=1e-4
        )


def test_a_layer_that_is_given_the_members_axis_is_converted_too_and_exported():
    ensemble = BatchEnsemble(WithBias(), 2, size=3)
    variables = jax.jit(lambda: ensemble.init(jax.random.key(0), IMAGES[:1], train=False))()
    layer = jax.device_get(variables["params"]["network"]["Dense_0"])
    expected = ((IMAGES.reshape(5, 3, -1) * layer["s"]) @ layer["kernel"] + 1) * layer["r"]
    model = to_onnx(lambda x: {"y": features(ensemble, variables, False, x)}, "x", ANY_BATCH)
    (found,) = onnxruntime.InferenceSession(model).run(None, {"x": IMAGES})
    np.testing.assert_allclose(found, expected.clip(0), atol=1e-5)


@pytest.mark.parametrize(
    ("network", "ensemble", "shared"),
    [
        (f"{__name__}:WithBias", "batch_ensemble", []),
        ("convnet", "rank1_bayesian", []),
        (f"{__name__}:WithOwnWeights", "deep", []),
        (f"{__name__}:WithBias", "rank1_bayesian", ["Dense_0.kernel"]),
        (
            f"{__name__}:WithOwnWeights",
            "batch_ensemble",
            ["module.of_a_table.kernel", "module.own"],
        ),
    ],
)
def test_weights_that_stay_shared_are_named_in_a_warning(network, ensemble, shared, capsys):
    config = ensmix.load_config("digits_be", {"network.name": network, "ensemble.name": ensemble})
    train.prepare(Experiment.parse(config), RunFolder(Path("run")))
    assert re.findall(r"network\.([\w.]*\w)", capsys.readouterr().err) == shared


class NeedsMore(nn.Module):
    def __call__(self, x, layers):
        return x


class GivesTwo(nn.Module):
    def __call__(self, x):
        return x, x


@pytest.mark.parametrize(
    ("module", "message"), [(NeedsMore, "on inputs alone.*layers"), (GivesTwo, "one array")]
)
def test_a_module_that_cannot_be_a_network_is_refused(module, message):
    with pytest.raises(ensmix.InputError, match=message):
        BatchEnsemble(as_network(module)(), 2, size=3).init(jax.random.key(0), IMAGES, train=False)


def test_a_run_from_before_layers_were_converted_keeps_its_model(capsys):
    changes = {"network.name": f"{__name__}:WithBias", "augment.chain": (), "data.test_size": 50}
    changes |= {"runtime.checkpoint_seconds": 0, "runtime.devices": 1}
    config = ensmix.load_config("digits_be:smoke", changes)
    unconverted = ensmix.load_config(
        "digits_be:smoke", changes | {"ensemble.converts_layers": False}
    )
    expected = ensmix.train(unconverted, "run").predictions("test").probs
    record = json.loads(Path("run/config.json").read_text()) | {"format": 1}
    del record["ensemble"]["converts_layers"]
    Path("run/config.json").write_text(json.dumps(record))
    shutil.rmtree(max(Path("run/checkpoints").iterdir(), key=lambda step: int(step.name)))
    Path("run/results.json").unlink()

    np.testing.assert_array_equal(ensmix.train(config, "run").predictions("test").probs, expected)
    assert "network.Dense_0.kernel" in capsys.readouterr().err
    assert set(ensmix.load_run("run").model.variables["params"]["network"]["Dense_0"]) == {
        "kernel",
        "bias",
    }


def test_a_module_that_takes_the_length_of_its_batch_is_told_why_it_cannot_be_exported():
    ensemble = BatchEnsemble(as_network(WithOwnWeights)(), 2, size=3)
    with pytest.raises(ensmix.InputError, match=r"in place of len\(x\)"):
        serialise(lambda x: ensemble.init(jax.random.key(0), x, train=False), ANY_BATCH)
