"""Batches for the tests of augmentations."""

import jax
import jax.numpy as jnp

from ensmix.augment import Batch


def batch_of(inputs, labels=None, num_classes=None):
    """By default, every row is a class of its own, so its targets show what it was mixed with."""
    rows, members = inputs.shape[:2]
    index = jnp.repeat(jnp.arange(rows)[:, None], members, axis=1)
    labels = index if labels is None else jnp.asarray(labels)
    return Batch(
        inputs=jnp.asarray(inputs, jnp.float32),
        targets=jax.nn.one_hot(labels, num_classes or rows),
        labels=labels,
        index=index,
        group=labels,
        mask=jnp.ones((rows, members), bool),
    )


def applied(augmentation, batch, state=(), seed=0):
    return jax.device_get(jax.jit(augmentation.apply)(state, jax.random.key(seed), batch))
