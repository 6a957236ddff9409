"""What can be shown about TPUs and GPUs without their compilers. See also tests/compile."""

import dataclasses
import math
import os
import re
import types
from pathlib import Path
from unittest import mock

import flax.linen as nn
import jax
import numpy as np
import pytest

from ensmix import InputError, load_config, predict
from ensmix.augment.augmix import AugMix
from ensmix.augment.crop_flip import CropFlip
from ensmix.augment.indexing import BY_PRODUCTS
from ensmix.core.dataset import Preprocess
from ensmix.core.model import LoadedEncoder, Model, initial_variables
from ensmix.deploy.portable import portable, serialise
from ensmix.encoders.dinov2 import DINOv2
from ensmix.ensembles import Ensemble
from ensmix.ensembles.batch_ensemble import BatchEnsemble
from ensmix.ensembles.by_part import ByPart
from ensmix.ensembles.deep import Deep
from ensmix.ensembles.mimo import MIMO
from ensmix.ensembles.rank1_bayesian import Rank1Bayesian
from ensmix.networks.mlp import MLP
from ensmix.predictors.distance import Distance
from ensmix.predictors.members import Members
from ensmix.predictors.stacked import Stacked
from ensmix.runtime.devices import Devices, start_devices
from ensmix.runtime.feed import abstract_examples
from ensmix.runtime.tuning import compiler_options
from ensmix.training.job import sharded_step
from tests.batches import applied, batch_of
from tests.dinov2_files import write_dinov2
from tests.jobs import info_of, prepared, trainer_of


class Tpus(Devices):
    platform = "tpu"


class Gpus(Devices):
    platform = "gpu"


class OwnLayers(Ensemble):
    def layers(self, train):
        return types.SimpleNamespace(dense=lambda x, width, name: nn.Dense(width, name=name)(x))


def largest_picked(module):
    """The most values that one gather or scatter moves."""
    gathered = re.findall(r'"stablehlo\.gather".* -> tensor<(.*)x\w+>', module)
    scattered = re.findall(
        r"^\s*\}\) : \(tensor<\w+>, tensor<\w+>, tensor<(\w+)x\w+>\)", module, re.M
    )
    return max(math.prod(map(int, shape.split("x"))) for shape in gathered + scattered)


def test_the_paper_scale_step_lowers_for_tpus_with_no_host_callback_and_no_large_gather():
    config, devices = load_config("cifar10_caugmixup"), Tpus.first(8)
    trainer, sampler = trainer_of(config, devices)
    examples = abstract_examples(info_of(config), sampler.rows, sampler.members)
    step = jax.export.export(sharded_step(trainer, devices), platforms=["tpu"])
    exported = step(trainer.abstract_packed_state, examples)
    module = exported.mlir_module()
    assert (exported.platforms, exported.nr_devices) == (("tpu",), 8)
    assert "3x3x640x640" in module
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|recv|infeed|outfeed)", module)
    assert largest_picked(module) <= 10 * sampler.rows * sampler.members


@pytest.mark.usefixtures("strict_dtypes")
@pytest.mark.parametrize("shape", [(16, 16, 3), (9, 14, 1)])
@pytest.mark.parametrize("gathering", [AugMix(severity=10), CropFlip(padding=3)])
def test_products_give_exactly_what_gathers_do(gathering, shape):
    batch = batch_of(np.random.default_rng(0).random((24, 2, *shape)) ** 2)
    multiplying = dataclasses.replace(gathering, indexing=BY_PRODUCTS)
    expected = applied(gathering, batch).inputs
    np.testing.assert_allclose(applied(multiplying, batch).inputs, expected, rtol=0, atol=1e-6)
    assert np.abs(expected - batch.inputs).mean() > 0.02


def precisions(exported):
    """Of each product, in order. A product is lowered once for each platform."""
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", exported.mlir_module())
    return ["exact" if product.count("HIGHEST") == 2 else "default" for product in products]


@pytest.mark.parametrize("kind", [BatchEnsemble, Deep, MIMO, Rank1Bayesian, OwnLayers])
def test_the_head_and_the_scores_are_exact_and_the_network_is_left_fast(kind):
    ensemble = kind(network=MLP(widths=(5,)), num_outputs=3, size=1)
    variables = jax.eval_shape(lambda: initial_variables(ensemble, jax.random.key(0), (2,)))
    predictor = Members().bind(Model(variables, ensemble, Preprocess((0,), (1,)), 2), {})
    answer = jax.jit(lambda bound, x: vars(bound(None, x)))
    exported = jax.export.export(answer, platforms=["cuda", "tpu"])(predictor, np.ones((4, 2)))
    assert precisions(exported) == ["default"] * 2 + ["exact"] * 6


def test_every_product_from_a_photo_through_an_encoder_to_its_answer_is_exact():
    encoder = DINOv2(weights=write_dinov2("tiny"), depths=(0.25,))
    ensemble = ByPart(network=MLP(widths=(5,)), num_outputs=3, size=2)
    variables = jax.eval_shape(lambda: initial_variables(ensemble, jax.random.key(0), (16,)))
    loaded = LoadedEncoder(encoder, encoder.load())
    model = Model(variables, ensemble, Preprocess((0,) * 3, (1,) * 3), 3, loaded)
    classes = {"centre": np.ones(8), "whitening": np.eye(8), "means": np.ones((3, 8))}
    predictor = Stacked(inner=Distance()).bind(model, {"inner": classes, "weights": np.ones(2)})
    answer = jax.jit(lambda bound, x: vars(bound(None, x)))
    exported = jax.export.export(answer, platforms=["tpu"])(predictor, np.ones((4, 9, 9, 3)))
    assert set(precisions(exported)) == {"exact"}


def test_every_product_of_an_export_is_exact(tiny_run):
    content = serialise(portable(tiny_run.predictor), jax.ShapeDtypeStruct((1, 8, 8, 1), "uint8"))
    assert set(precisions(jax.export.deserialize(bytearray(content)))) == {"exact"}


def test_the_deterministic_switch_reaches_a_gpus_compiler_only():
    devices = prepared({"runtime.deterministic": True})[0].devices
    options = compiler_options(Gpus(**vars(devices)))
    assert options["xla_gpu_deterministic_ops"]
    jax.jit(lambda: 0).lower().compile(options)  # XLA refuses an option that it does not know.
    assert compiler_options(Gpus.first(1)) == compiler_options(Tpus(**vars(devices))) == {}
    assert compiler_options(devices) == compiler_options(Devices.first(1))


def test_an_accelerator_that_was_asked_for_is_not_replaced_by_the_cpu():
    Devices.first()  # JAX has started, with only a CPU.
    jax.config.update("jax_platforms", "cuda,cpu")
    try:
        with pytest.raises(InputError, match="asks for cuda, but JAX finds no such device"):
            Devices.first()
    finally:
        jax.config.update("jax_platforms", "cpu")


@pytest.mark.parametrize(("own", "expected"), [(None, "false"), ("true", "true")])
def test_predict_reserves_no_memory_unless_the_user_says_so(tiny_run, own, expected):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    Path("image.png").touch()
    with mock.patch.dict(os.environ, {name: own or ""}):
        if own is None:
            del os.environ[name]
        start_devices()
        assert os.environ.get(name) == own
        predict(tiny_run.workdir, "image.png")
        assert os.environ[name] == expected
