import functools

import jax
import numpy as np
import pytest

from ensmix.layers.convolution import convolve
from ensmix.layers.cpu_convolution import cpu_convolve
from ensmix.runtime.devices import Devices
from ensmix.runtime.tuning import compiler_options


@pytest.mark.usefixtures("strict_dtypes")
@pytest.mark.parametrize(
    ("image", "kernel", "stride", "padding", "scaled"),
    [
        pytest.param((8, 12, 48), (3, 3, 56), 1, "SAME", True, id="winograd"),
        pytest.param((4, 24, 64), (3, 3, 48), 1, "SAME", False, id="winograd, one row of tiles"),
        pytest.param((7, 9, 3), (4, 4, 8), 2, "SAME", True, id="an image"),
        pytest.param((6, 5, 1), (3, 2, 8), 1, "VALID", False, id="a grey image"),
        pytest.param((5, 6, 3), (3, 3, 16), 1, "SAME", True, id="an image, in pairs"),
        pytest.param((5, 4, 16), (3, 3, 7), 1, "SAME", True, id="in pairs"),
        pytest.param((4, 5, 16), (3, 3, 16), 1, "SAME", True, id="no whole pairs"),
        pytest.param((6, 16, 48), (3, 3, 48), 1, "SAME", True, id="no whole tiles"),
        pytest.param((8, 7, 8), (3, 3, 16), 2, "SAME", True, id="strided"),
        pytest.param((2, 2, 8), (3, 3, 16), 1, "SAME", True, id="smaller than the kernel"),
        pytest.param((9, 6, 8), (3, 3, 16), 2, "VALID", True, id="an output narrower than it"),
        pytest.param((4, 1, 8), (3, 2, 16), 2, "SAME", False, id="the same, with uneven margins"),
        pytest.param((8, 7, 8), (1, 1, 16), 2, "SAME", True, id="shortcut"),
    ],
)
def test_values_and_gradients_equal_the_definition(image, kernel, stride, padding, scaled):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 3, *image)).astype(np.float32)
    s = rng.normal(size=(3, image[-1])).astype(np.float32) if scaled else None
    w = rng.normal(size=(*kernel[:2], image[-1], kernel[2])).astype(np.float32)

    def both_passes(function):
        y, pullback = jax.vjp(functools.partial(function, stride=stride, padding=padding), x, s, w)
        return y, pullback(np.random.default_rng(1).normal(size=y.shape).astype(np.float32))

    options = compiler_options(Devices.first(1))
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=5e-5 * np.std(b)),
        jax.jit(both_passes, static_argnums=0, compiler_options=options)(cpu_convolve),
        jax.jit(both_passes, static_argnums=0)(convolve),
    )
