import numpy as np
from scipy.special import softmax

from ensmix.metrics import LabelledPredictions
from ensmix.metrics.audit import suspects


def test_each_planted_fault_is_found_and_the_worst_is_first():
    random = np.random.default_rng(0)
    labels, vectors = np.arange(90) % 3, random.normal(size=(90, 200))
    logits, distance = 3.0 * np.eye(3)[labels], random.uniform(1, 2, 90)
    logits[[5, 40]] = [3, 0, 0], [0, 0, 6]
    vectors[[70, 80]] = vectors[7] + 0.3 * random.normal(size=200), vectors[8]
    distance[[11, 60]] = 4, 9
    whole = LabelledPredictions(
        probs=(probs := softmax(logits, axis=1)),
        member_probs=probs[:, None],
        labels=labels,
        scores={"distance": distance},
        files=np.arange(90).astype(str),
    )
    found = suspects([whole.take(slice(50)), whole.take(slice(50, None))], vectors, "abc")
    assert [(one.file, one.problem, one.label, one.suggestion) for one in found] == [
        *[("40", "label", "b", "c"), ("5", "label", "c", "a")],
        *[("80", "duplicate", "c", "8"), ("70", "duplicate", "b", "7")],
        *[("60", "outlier", "a", ""), ("11", "outlier", "c", "")],
    ]
    np.testing.assert_allclose(found[1].score, 1 - 1 / (np.exp(3) + 2))


def test_a_rare_class_is_not_doubted_for_being_rare():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], [300, 10])
    x = random.normal(1.5 * labels)
    probs = softmax(np.c_[0 * x, 1.5 * (x - 0.75) - np.log(30)], axis=1)  # By Bayes' rule.
    scores, files = {"distance": np.ones(310)}, np.arange(310).astype(str)
    whole = LabelledPredictions(
        probs=probs, member_probs=probs[:, None], labels=labels, scores=scores, files=files
    )
    assert (probs[300:, 1] < 0.5).sum() >= 9
    assert len(suspects([whole], random.normal(size=(310, 200)), "ab")) <= 1
