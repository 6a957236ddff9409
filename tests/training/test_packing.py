import jax
import jax.numpy as jnp
import numpy as np

from ensmix.training.packing import pack, unpack


def test_small_floats_travel_as_one_array_and_everything_comes_back_as_it_was():
    rng = np.random.default_rng(0)
    shapes = {"a": (2, 3), "kernel": (70, 70), "empty": (0, 2), "scalar": (), "z": (5,)}
    tree = {name: jnp.asarray(rng.normal(size=s), jnp.float32) for name, s in shapes.items()}
    tree |= {"count": jnp.int32(2**30 + 1), "mask": jnp.array([True, False])}
    arrays = pack(tree)
    assert [array.shape for array in arrays] == [(), (70, 70), (2,), (12,)]
    assert arrays[1] is tree["kernel"]
    for packed in (arrays, jax.device_get(arrays)):
        back = unpack(packed, jax.eval_shape(lambda: tree))
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), back, tree)
