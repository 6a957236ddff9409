"""Finishes the average of the weights, once training is over."""

from collections.abc import Callable

import jax
import numpy as np

from ensmix.core.types import Examples
from ensmix.runtime.tuning import compiler_options
from ensmix.training.job import Job
from ensmix.training.step import PackedState


def with_renewed_average(
    job: Job, state: PackedState, examples_of: Callable[[int], Examples]
) -> PackedState:
    """The mean of many networks' batch norm statistics is not the statistics of their mean."""
    if job.trainer.averaging is None or "batch_stats" not in job.abstract_state.variables:
        return state
    renew = jax.jit(
        job.trainer.renewed,
        out_shardings=job.devices.replicated,
        donate_argnums=0,
        compiler_options=compiler_options(job.devices),
    )
    whole = job.trainer.unpacked(state)
    for step in range(job.trainer.averaging.batches):
        whole = jax.block_until_ready(renew(whole, examples_of(step), np.int32(step)))
    return whole.packed()
