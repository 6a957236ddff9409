"""Predictors and the encoder, compiled for one H100 and for eight."""

import pytest

from benchmarks.h100 import CIFAR10
from ensmix.config.spec import built_in
from ensmix.core.model import LoadedEncoder, Model
from ensmix.runtime.inference import predict_batch
from tests.compile.programs import assert_sound, fitted_predictor, over_rows
from tests.dinov2_files import write_dinov2

pytestmark = pytest.mark.parametrize("count", [1, 8])
ANSWERS = {"all-gather": 1}  # Every process gets every answer.


@pytest.mark.parametrize("name", built_in("predictor"))
def test_each_predictor(name, count):
    program = over_rows(predict_batch, fitted_predictor(name), CIFAR10.input_shape, count)
    assert_sound(program, count, ANSWERS)


@pytest.mark.parametrize("name", ["dinov2", "dinov2_int8"])
def test_the_encoder(name, count, tmp_path):
    encoder = built_in("encoder")[name](weights=write_dinov2(tmp_path))
    model = Model({}, None, CIFAR10.preprocess, 10, LoadedEncoder(encoder, encoder.load()))
    assert_sound(over_rows(Model.encode, model, CIFAR10.input_shape, count), count, ANSWERS)
