import numpy as np
import pytest
from scipy import stats

from ensmix.augment import Problem
from ensmix.augment.ex_mixup import ExMixupV1, ExMixupV2
from tests.batches import applied, batch_of

ROWS = 4000


@pytest.mark.usefixtures("strict_dtypes")
@pytest.mark.parametrize(("kind", "unsure"), [(ExMixupV1, [0.5, 0.5]), (ExMixupV2, [0, 0, 1])])
def test_half_interpolate_and_half_overshoot_towards_the_unsure_target(kind, unsure):
    # Rows alternate between class 0 at x = 0 and class 1 at x = 1; the even ones are checked.
    labels = np.arange(ROWS)[:, None] % 2
    state = kind().init(Problem(members=1, num_classes=2, num_examples=ROWS, input_shape=(1,)))
    mixed = applied(
        kind(alpha=2), batch_of(labels[..., None], labels, 2 + kind.extra_classes), state
    )
    x, targets = mixed.inputs[::2, 0], mixed.targets[::2, 0]

    own, partner = np.eye(len(unsure))[:2]
    lam, beyond = 1 - np.abs(x), x < 0
    np.testing.assert_allclose(
        targets, lam * own + (1 - lam) * np.where(beyond, unsure, partner), atol=1e-6
    )
    assert beyond.mean() == pytest.approx(0.5, abs=0.04)
    assert stats.kstest(lam.ravel(), stats.beta(2, 2).cdf)[1] > 0.01
