from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import special, stats
from sklearn import metrics as sk

import ensmix
from ensmix.cli import main
from ensmix.core.corruption_names import CORRUPTIONS
from ensmix.data.digits import Digits
from ensmix.data.unlabelled import read_unlabelled
from tests.jobs import prepared

NOISE = np.random.default_rng(0).integers(0, 256, (40, 8, 8), np.uint8)


def test_every_score_against_scikit_learn_from_the_saved_logits(copy, capsys):
    np.savez("noise.npz", NOISE)
    keys = {"ood.data": "noise.npz", "evaluate.save_logits": True, "runtime.devices": 1}
    keys |= {"shift.source": "generated", "shift.size": 2, "shift.save": True}
    assert (
        main(["evaluate", str(copy), "--name=a", *(f"--config.{k}={v}" for k, v in keys.items())])
        == 0
    )
    run = ensmix.Run(copy / "evaluations/a")
    assert "mutual information" in capsys.readouterr().out
    assert "FPR95" in (run.workdir / "report.html").read_text()

    inside, outside = (
        np.load(run.workdir / f"predictions/{n}.npz") for n in ("in_domain", "ood/noise")
    )
    np.testing.assert_array_equal(inside["member_logits"], run.predictions("test").member_logits)
    np.testing.assert_allclose(
        outside["probs"], ensmix.load_run(copy).predict(NOISE).probs, atol=1e-6
    )
    logits = np.concatenate([inside["member_logits"], outside["member_logits"]], dtype=float)
    members, is_out = special.softmax(logits, axis=-1), np.arange(450 + 40) >= 450
    entropy = stats.entropy(members.mean(axis=1), axis=-1)
    scores = {
        "max_probability": 1 - members.mean(axis=1).max(axis=-1),
        "entropy": entropy,
        "energy": -special.logsumexp(logits, axis=-1).mean(axis=1),
        "mutual_information": entropy - stats.entropy(members, axis=-1).mean(axis=1),
        "distance": np.concatenate([inside["score_distance"], outside["score_distance"]]),
    }
    found = run.results["ood"]["noise"]["scores"]
    assert list(found) == list(scores)
    for name, score in scores.items():
        assert found[name]["auroc"] == pytest.approx(sk.roc_auc_score(is_out, score), abs=1e-3)
        assert found[name]["aupr"] == pytest.approx(
            sk.average_precision_score(is_out, score), abs=1e-3
        )
    assert found["distance"]["auroc"] > 0.7

    fog = np.load(run.workdir / "predictions/shift/fog.npz")
    right = (fog["member_logits"].argmax(-1) == fog["labels"][:, None])[fog["severity"] == 5]
    scored = run.shift["sets"][5 * CORRUPTIONS.index("fog") + 4]
    assert (right.shape, right.mean()) == ((2, 2), scored["individual"]["accuracy"])


def test_a_folder_an_archive_and_a_source_give_the_same_inputs(tiny_run):
    digits = Digits().read()[0]["test"].inputs
    Path("folder/deeper").mkdir(parents=True)
    for number, image in enumerate(digits):
        Image.fromarray(image[..., 0]).convert("RGB").save(f"folder/deeper/{number}.png")
    np.savez("colour.npz", labels=np.ones(3), Images=digits.repeat(3, axis=-1))
    found = [
        read_unlabelled(name, tiny_run.data, Digits(), 20).inputs[:]
        for name in ("folder", "colour.npz", "digits")
    ]
    assert found[0].shape == (20, 8, 8, 1)
    np.testing.assert_array_equal(found[0], found[1])
    np.testing.assert_array_equal(found[0], found[2])


def test_the_classes_that_were_left_out_are_a_set():
    _, plan = prepared({"data.in_domain_classes": 5, "ood.data": "left_out"})
    assert set(plan.prepared["ood"].others["left_out"].labels) == {5, 6, 7, 8, 9}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("left_out", "no class was left out"),
        ("nowhere", "no file or folder nowhere.*cifar100"),
        ("empty", "no images in empty"),
        ("moons", r"shape \(2,\), but the run takes"),
        ("floats.npz", "Give uint8 images"),
        ("two.npz", "Name one of them images"),
        ("digits,digits.npz", "two sets that are called digits"),
    ],
)
def test_a_set_that_cannot_be_used_is_refused_before_training(data, message):
    Path("empty").mkdir()
    np.savez("floats.npz", NOISE / 255)
    np.savez("two.npz", NOISE, NOISE)
    with pytest.raises(ensmix.InputError, match=message):
        prepared({"ood.data": data})
