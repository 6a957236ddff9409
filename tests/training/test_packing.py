import jax
import jax.numpy as jnp
import numpy as np

from ensmix.training.packing import pack, unpack


def test_small_floats_travel_as_one_array_and_everything_comes_back_as_it_was():
    rng = np.random.default_rng(0)
    shapes = {"a": (2, 3), "kernel": (70, 70), "empty": (0, 2), "scalar": (), "z": (5,)}
    params = {name: jnp.asarray(rng.normal(size=s), jnp.float32) for name, s in shapes.items()}
    others = {"count": jnp.int32(2**30 + 1), "mean": jnp.ones(2)}
    tree = {"params": params, "others": others, "nothing": None}
    packed = pack(tree)
    expected = {"params": [(70, 70), (12,)], "others": [(), (2,)], "nothing": []}
    assert jax.tree.map(jnp.shape, packed) == expected
    assert packed["params"][0] is params["kernel"]
    for arrays in (packed, jax.device_get(packed)):
        back = unpack(arrays, jax.eval_shape(lambda: tree))
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), back, tree)
