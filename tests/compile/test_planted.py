"""Each fault that the other tests look for is planted here, and must be found."""

import dataclasses

import jax
import pytest

from ensmix.augment import Augmentation
from tests.compile.programs import GRADIENTS, PARTNERS, assert_sound, small_step

pytestmark = pytest.mark.quick
LINEAR = {"network.name": "mlp", "network.widths": ()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class OnlyForCpus(Augmentation):
    def apply(self, state, key, batch):
        triangle, _ = jax.lax.linalg.schur(batch.inputs[0, 0, :, :, 0])
        return batch.replace(inputs=batch.inputs * triangle[0, 0])


@dataclasses.dataclass(frozen=True, kw_only=True)
class InNumpy(Augmentation):
    def apply(self, state, key, batch):
        return batch.replace(inputs=jax.pure_callback(abs, batch.inputs, batch.inputs))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Printing(Augmentation):
    def apply(self, state, key, batch):
        jax.debug.print("{}", batch.labels)
        return batch


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomPartners(Augmentation):
    def apply(self, state, key, batch):
        return batch.replace(inputs=batch.inputs + jax.random.permutation(key, batch.inputs))


@dataclasses.dataclass(frozen=True, kw_only=True)
class DistantPartners(Augmentation):
    def apply(self, state, key, batch):
        return batch.replace(inputs=batch.inputs + jax.numpy.roll(batch.inputs, 4, axis=0))


def planted(kind, count):
    return small_step(LINEAR | {"augment.chain": f"tests.compile.test_planted:{kind}"}, count)


def test_an_operation_that_gpus_lack():
    with pytest.raises(NotImplementedError, match=r"(?i)schur"):
        planted("OnlyForCpus", 1)


@pytest.mark.parametrize("kind", ["InNumpy", "Printing"])
def test_a_call_back_to_the_host(kind):
    with pytest.raises(RuntimeError, match="a call back to the host"):
        planted(kind, 1)


def test_an_all_gather_of_activations():
    program = planted("RandomPartners", 8)
    with pytest.raises(AssertionError, match="an all-gather of activations"):
        assert_sound(program, 8, {"all-reduce": 99, "all-gather": 99})


def test_partners_that_are_several_rows_away():
    program = planted("DistantPartners", 8)
    with pytest.raises(AssertionError, match="more than a row of partners"):
        assert_sound(program, 8, GRADIENTS | PARTNERS)


def test_batch_norm_that_spans_the_devices():
    program = small_step({"ensemble.norm_groups": 1}, 8)
    with pytest.raises(AssertionError, match=r"too many collectives: \d+ x all-reduce"):
        assert_sound(program, 8, GRADIENTS)
