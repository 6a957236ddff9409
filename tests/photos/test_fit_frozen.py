"""`fit` with its default recipe, on a tiny DINOv2 with random weights."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from scipy.special import softmax

import ensmix
from ensmix.data.images.listing import Photo
from ensmix.evaluation.evaluate import load_own_data
from ensmix.io import pictures
from ensmix.photos.plan import DINOV2, Options, can_continue, choose_recipe
from ensmix.runtime.inference import Inference
from ensmix.training.folds import assign_folds
from tests.photo_files import fit_frozen


def test_the_promises_rest_on_every_training_picture_once(frozen):
    assert frozen.data.counts.keys() == {"train", "test"}
    assert frozen.results["test"]["ensemble"]["accuracy"] > 0.6
    safeguards, folds = frozen.results["safeguards"], frozen.folder.read_folds()
    assert safeguards["out_of_fold"]
    assert sum(safeguards["counts"]) == len(set(folds.units)) < frozen.data.counts["train"] - 10
    assert len(set(zip(folds.units, folds.fold_of, strict=True))) == len(set(folds.units))


def test_an_out_of_fold_prediction_is_by_the_members_that_did_not_see_the_image(frozen):
    train = load_own_data(frozen, frozen.experiment).splits["train"]
    held_out, folds = frozen.predictions("out_of_fold"), frozen.folder.read_folds()
    vectors = np.asarray(frozen.model.encode(np.float32(train.inputs[:] / 255)))
    vectors = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    for fold, variables in enumerate(folds.variables):
        head, rows = variables["params"]["member_1"]["head"], folds.fold_of == fold
        expected = softmax(vectors[rows, 8:16] @ head["kernel"] + head["bias"], axis=1)
        np.testing.assert_allclose(held_out.member_probs[rows, 1], expected, atol=1e-3)
    np.testing.assert_array_equal(held_out.labels, train.labels)


def test_a_fold_is_trained_without_its_own_examples():
    from ensmix.training.folds import train_folds
    from tests.jobs import compiled

    job, seen = compiled({"train.folds": 2}), []
    step = job.step
    object.__setattr__(job, "step", lambda state, x: seen.append(x.index) or step(state, x))
    fold_of = train_folds(job, job.setup.initial_state()).fold_of
    assert [set(fold_of[np.ravel(rows)]) for rows in np.split(np.array(seen), 2)] == [{1}, {0}]


def test_folds_are_even_in_each_class():
    labels = np.random.default_rng(0).integers(4, size=203)
    fold_of = assign_folds(labels, np.arange(203), 5, seed=0)
    assert np.ptp(np.histogram2d(labels, fold_of, (4, 5))[0], axis=1).max() <= 1


def test_a_new_promise_predicts_nothing_and_equals_a_fit_with_it(frozen, monkeypatch):
    shutil.copytree(frozen.workdir, "run")
    with monkeypatch.context() as patch:
        patch.delattr(Inference, "_over_rows")
        changed = fit_frozen(frozen.workdir.parent, "run", max_error=0.25)
    assert (changed.config.predictor.coverage, changed.config.predictor.max_error) == (0.9, 0.25)

    monkeypatch.setattr("ensmix.core.model.Model.encode", refusing_images)  # They are cached.
    again = ensmix.evaluate("run", {"predictor.per_class": True, "damage.size": 0})
    for key in ("least_confidence", "most_distance", "counts"):
        expected = again.results["safeguards"][key]
        assert changed.results["safeguards"][key] == pytest.approx(expected, abs=1e-5)
    assert changed.predictor.safeguards.max_error == 0.25


def refusing_images(model, inputs):
    assert model.encoder.is_applied
    return model.preprocess(inputs)


def test_a_stranger_is_referred_and_the_onnx_file_decides_alike(frozen):
    ensmix.export(frozen.workdir, "model")
    shutil.copytree(frozen.workdir.parent / "photos/b", "new")
    odd = 255 * np.random.default_rng(0).integers(2, size=(60, 8, 8, 3), dtype=np.uint8)
    # An encoder with random weights finds only some of them odd.
    Image.fromarray(odd[frozen.predict(odd).scores["distance"].argmax()]).save("new/odd.png")
    *ordinary, stranger = answers = list(ensmix.predict("model", "new"))
    assert (stranger.unfamiliar, stranger.refer, stranger.reason) == (True, True, "unfamiliar")
    assert np.mean([answer.unfamiliar for answer in ordinary]) < 0.2
    assert {answer.reason for answer in ordinary if not answer.refer} == {None}

    images = np.stack([pictures.decode(answer.file, (8, 8, 3)) for answer in answers])
    session = onnxruntime.InferenceSession("model/model.onnx")
    probs, _, in_set, refer, unfamiliar, distance = session.run(None, {"inputs": images})
    np.testing.assert_allclose(probs, [[*a.probabilities.values()] for a in answers], atol=1e-4)
    np.testing.assert_allclose(distance, [a.scores["distance"] for a in answers], rtol=1e-3)
    assert in_set.tolist() == [[c in a.prediction_set for c in "abc"] for a in answers]
    assert (refer.tolist(), unfamiliar.tolist()) == (
        [a.refer for a in answers],
        [a.unfamiliar for a in answers],
    )
    assert str(frozen.workdir.parent) not in Path("model/config.json").read_text()


def test_the_report_opens_with_the_decision(frozen):
    page = (frozen.workdir / "report.html").read_text()
    order = ["The decision", "limit on errors", "(precision)", "damaged in one of 15", "ECE is"]
    assert sorted(order, key=page.index) == order
    assert "measured to hold, and not proven" in page


RESNET = "hf:timm/resnet18.a1_in1k"


def asked(overrides=None, **options):
    keys = {"scale": "fit", "data.path": "photos"} | (overrides or {})
    return Options(**{"weights": DINOV2, "are_weights_chosen": False} | options, overrides=keys)


def chosen(overrides=None, **options):
    return choose_recipe(asked(overrides, **options), [Photo("", np.zeros((9, 9)), "a")] * 1000)


@pytest.fixture
def _no_hub(monkeypatch):
    monkeypatch.setattr("ensmix.io.dinov2.is_dinov2", lambda source: source == DINOV2)
    monkeypatch.setattr("ensmix.io.model_files.read_config", lambda *_: None)
    monkeypatch.setattr("ensmix.io.dinov2.architecture", lambda _: {"depth": 12})
    monkeypatch.setattr("ensmix.networks.pretrained.network_section", lambda _: {"name": "resnet"})


@pytest.mark.usefixtures("_no_hub")
@pytest.mark.parametrize(
    ("overrides", "shares"),
    [
        ({"train.epochs": 3, "ensemble.size": 2}, (0, 0)),
        ({"augment.chain": "camixup"}, (0.06, 0)),
        ({"train.folds": 0}, (0.06, 0.12)),
    ],
)
def test_the_splits_that_the_keys_need_are_held_out(overrides, shares):
    source = chosen(overrides).data.make()
    assert (source.validation_share, source.calibration_share) == shares


@pytest.mark.usefixtures("_no_hub")
def test_keys_for_a_whole_network_need_its_weights():
    keys = {"network.frozen_groups": 2}
    with pytest.raises(ensmix.InputError, match=r"give `weights='timm/resnet18"):
        chosen(keys)
    assert chosen(keys, weights=RESNET, are_weights_chosen=True).network.name == "resnet"


@pytest.mark.usefixtures("_no_hub")
def test_a_run_keeps_its_recipe_unless_the_options_ask_for_another():
    resnet, vit = chosen(weights=RESNET, are_weights_chosen=True), chosen(fine_tune=True)
    assert can_continue(resnet, asked())
    assert can_continue(vit, asked())
    assert not can_continue(resnet, asked(fine_tune=True))
    assert not can_continue(resnet, asked(flip=False))
    assert not can_continue(resnet, asked(are_weights_chosen=True))
    assert not can_continue(vit, asked(are_weights_chosen=True))


def test_photos_that_outgrow_the_memory_are_refused_before_any_is_decoded(frozen, monkeypatch):
    monkeypatch.setattr("ensmix.photos.plan.free_host_bytes", lambda: 100_000)
    monkeypatch.delattr("ensmix.data.images.reading.decode_once")
    with pytest.raises(ensmix.InputError, match=r"200 images of 3 classes need about .* of memory"):
        fit_frozen(frozen.workdir.parent, "run")
    assert not Path("run").exists()
