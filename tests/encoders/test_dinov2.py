import gc

import jax
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from ensmix import InputError
from ensmix.core.dataset import UNCHANGED
from ensmix.core.model import LoadedEncoder, Model
from ensmix.encoders.dinov2 import DINOv2
from ensmix.ensembles.batch_ensemble import BatchEnsemble
from ensmix.io import dinov2
from ensmix.networks import pretrained
from ensmix.networks.vit import ViT
from ensmix.runtime.devices import Devices
from ensmix.runtime.inference import Inference
from ensmix.runtime.onnx import encoding
from ensmix.runtime.onnx.session import Session
from ensmix.runtime.vector_cache import VectorCache
from ensmix.training.warm_start import match_weights
from tests.dinov2_files import random_tensors, write_dinov2

IMAGE = np.random.default_rng(1).normal(size=(8, 20, 3)).astype(np.float32)


def resampled(values, size):
    """Along the first axis, by Keys's cubic with a = -0.75, repeating the ends."""

    def weight(t):
        return np.polyval([1.25, -2.25, 0, 1] if t <= 1 else [-0.75, 3.75, -6, 3], t) * (t < 2)

    places = (np.arange(size) + 0.5) * len(values) / size - 0.5
    taps = range(-2, len(values) + 2)
    return np.array(
        [
            sum(weight(abs(x - n)) * values[np.clip(n, 0, len(values) - 1)] for n in taps)
            for x in places
        ]
    )


def by_hand(w, image):
    """The tokens after each block, under the final norm, from the paper's definitions."""

    def dense(x, name):
        return x @ w[f"{name}.weight"].reshape(len(w[f"{name}.bias"]), -1).T + w[f"{name}.bias"]

    def normed(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    corners = np.ndindex(2, 5)
    patches = [image[4 * y :, 4 * x :][:4, :4].transpose(2, 0, 1).ravel() for y, x in corners]
    x = dense(np.array(patches), "embeddings.patch_embeddings.projection")
    places = w["embeddings.position_embeddings"][0]
    grid = resampled(resampled(places[1:].reshape(3, 3, 8), 2).swapaxes(0, 1), 5).swapaxes(0, 1)
    x = np.vstack([w["embeddings.cls_token"][0] + places[0], x + grid.reshape(10, 8)])
    for block in (f"encoder.layer.{n}" for n in range(4)):
        y = normed(x, f"{block}.norm1")
        q, k, v = (dense(y, f"{block}.attention.attention.{n}") for n in ("query", "key", "value"))
        y = np.hstack([softmax(q[:, h] @ k[:, h].T / 2, 1) @ v[:, h] for h in np.s_[:4, 4:]])
        x = x + dense(y, f"{block}.attention.output.dense") * w[f"{block}.layer_scale1.lambda1"]
        y = dense(normed(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        x = x + dense(y * norm.cdf(y), f"{block}.mlp.fc2") * w[f"{block}.layer_scale2.lambda1"]
        yield normed(x, "layernorm")


POOLED = [np.append(x[0], x[1:].mean(axis=0)) for x in by_hand(random_tensors(), IMAGE)]


def test_the_encoder_gives_the_class_token_and_the_mean_at_each_depth():
    encoder = DINOv2(weights=write_dinov2("tiny"), depths=(1, 0.5))
    vector = jax.jit(encoder.encode)(encoder.load(), IMAGE[None])[0]
    np.testing.assert_allclose(vector, np.append(POOLED[3], POOLED[1]), atol=1e-4)


def test_so_does_onnx_runtime_with_a_session_that_lasts_as_long_as_the_weights():
    def sessions():
        gc.collect()
        return sum(type(thing) is Session for thing in gc.get_objects())

    encoder, known = DINOv2(weights=write_dinov2("tiny"), depths=(1, 0.5)), sessions()
    model = Model({}, None, UNCHANGED, 2, LoadedEncoder(encoder, jax.device_put(encoder.load())))
    images = np.float32([IMAGE * 0] * 300 + [IMAGE])  # More than one call takes.
    for some in (images, images[-1:]):
        vectors = encoding.encode_in_onnx(model, some)
        np.testing.assert_allclose(vectors[-1], np.append(POOLED[3], POOLED[1]), atol=1e-4)
        assert len(vectors) == len(some)
    assert sessions() == known + 1
    del model
    assert sessions() <= known


@pytest.mark.parametrize(
    ("has_it", "key", "may_round"), [(1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)]
)
def test_bfloat16_is_used_only_where_all_allow_it_and_is_cached_apart(
    has_it, key, may_round, monkeypatch
):
    monkeypatch.setattr("ensmix.io.machine.has_bfloat16", lambda: has_it)
    encoder = DINOv2(weights=write_dinov2("tiny"), depths=(1, 0.5), bfloat16=bool(key))
    loaded, cache = LoadedEncoder(encoder, jax.device_put(encoder.load())), VectorCache(None)
    expected = np.append(POOLED[3], POOLED[1])
    for rounds in (may_round, False):
        inference = Inference(Devices.first(1), 1, cache=cache, may_round=rounds)
        error = np.abs(inference.encode(loaded, UNCHANGED, IMAGE[None])[0] - expected).max()
        assert 1e-4 < error < 0.1 if has_it and key and rounds else error < 1e-4


def test_members_share_the_pretrained_weights_and_frozen_blocks_get_no_gradient():
    source, x = write_dinov2("tiny"), np.stack([IMAGE] * 2)[None]
    network = ViT(**dinov2.architecture(source), frozen_blocks=3)
    ensemble = BatchEnsemble(network, 2, size=2, random_sign_init=0)
    shapes = jax.eval_shape(lambda: ensemble.init(jax.random.key(0), x, train=False))
    given = match_weights(shapes, pretrained.variables(source), "")
    variables = jax.tree.map_with_path(
        lambda path, leaf: np.ones(leaf.shape, "f4") * given.get(tuple(p.key for p in path), 1),
        shapes,
    )

    def features(variables):
        sown = ensemble.apply(variables, x, train=True, mutable="intermediates")[1]
        return (found := sown["intermediates"]["features"][0][0]).sum(), found

    gradient, found = jax.jit(jax.grad(features, has_aux=True))(variables)
    np.testing.assert_allclose(found, [POOLED[3]] * 2, atol=1e-4)
    layers = gradient["params"]["network"]["transformer"]
    assert {n for n in layers if any(map(np.any, jax.tree.leaves(layers[n])))} == {
        "block_3",
        "norm",
    }
    assert ("r" in layers["block_3"]["up"], "r" in layers["block_2"]["up"]) == (True, False)


@pytest.mark.parametrize(
    ("config", "tensors", "message"),
    [
        ({"model_type": "dinov2_with_registers"}, {}, "model_type"),
        ({"hidden_act": "quick_gelu"}, {}, "hidden_act"),
        ({"layer_norm_eps": 1e-12}, {}, "layer_norm_eps"),
        ({"use_swiglu_ffn": True}, {}, "swiglu"),
        ({"num_hidden_layers": 5}, {}, r"no encoder\.layer\.4"),
        ({"num_hidden_layers": 3}, {}, r"has encoder\.layer\.3"),
        ({}, {"embeddings.register_tokens": np.zeros(1)}, "register_tokens"),
    ],
)
def test_what_it_would_not_reproduce_is_refused(config, tensors, message):
    with pytest.raises(InputError, match=message):
        DINOv2(weights=write_dinov2("tiny", config, random_tensors() | tensors)).load()
