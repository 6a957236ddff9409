import json

import jax
import jax.numpy as jnp
import pytest

from benchmarks.flops import forward_flops
from ensmix.ensembles.single import Single
from ensmix.networks.wide_resnet import WideResNet
from tests.tiny import ROOT, python


@pytest.mark.parametrize(("depth", "width"), [(10, 1), (16, 4)])
def test_the_arithmetic_is_that_of_the_networks_convolutions(depth, width):
    network, x = Single(WideResNet(depth, width), 10), jnp.zeros((1, 1, 32, 32, 3))
    traced = jax.make_jaxpr(lambda: network.init_with_output(jax.random.key(0), x, train=False))()
    convolutions = [e for e in traced.eqns if e.primitive.name == "conv_general_dilated"]
    products = sum(
        e.outvars[0].aval.size * e.invars[1].aval.size // e.invars[1].aval.shape[-1]
        for e in convolutions
    )
    assert forward_flops(depth, width) == 2 * products


@pytest.mark.slow
def test_the_step_benchmark_prints_its_line():
    process = python(str(ROOT / "benchmarks/step.py"), "--depth=10", "--width=1", "--images=2")
    line = json.loads(process.communicate(timeout=300)[0])
    assert (line["depth"], line["members"], line["dtype"]) == (10, 4, "float32")
    assert line["train_member_images_per_s"] > 0 < line["predict_member_images_per_s"]
