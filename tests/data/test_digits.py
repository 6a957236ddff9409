import numpy as np
from sklearn.datasets import load_digits

from ensmix.data import digits


def test_the_file_holds_what_scikit_learn_loads():
    for ours, theirs in zip(digits._table(), load_digits(return_X_y=True), strict=True):
        np.testing.assert_array_equal(ours, theirs)
