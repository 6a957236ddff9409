"""The examples in the docs run as they are written."""

import functools
import re
import runpy
import shlex
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import ensmix
from ensmix.cli import main
from ensmix.config.experiment import Experiment
from ensmix.runs.folder import RunFolder
from ensmix.training.train import prepare
from tests.dinov2_files import write_dinov2
from tests.photo_files import write_photos
from tests.tiny import ROOT, finish, python

SMALL_FIT = {"runtime.devices": 1, "train.epochs": 12, "train.folds": 2, "damage.size": 4}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(source):
    Path("example.py").write_text(source)
    return runpy.run_path("example.py")


@pytest.fixture
def examples(monkeypatch):
    """Writes the files of the page on extending, and gives the arguments of its commands."""
    page = (ROOT / "docs/extending.md").read_text()
    files = dict(re.findall(r"`(\w+)\.py`:\n\n```python\n(.*?)```", page, re.DOTALL))
    assert len(files) == page.count("```python")
    for name, source in files.items():
        Path(f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(Path.cwd())
    yield [shlex.split(command)[1:] for command in blocks("docs/extending.md", "sh")]
    for name in files:
        sys.modules.pop(name, None)


def test_your_own_augmentation_mixer_loss_and_average(examples):
    noise, mine, *_ = examples
    chain = "--config.augment.chain=noise:GaussianNoise,camixup"
    small = ["--config.runtime.devices=1", "--config.network.widths=4", "--config.ensemble.size=2"]
    assert main([*mine, chain, noise[-1], *small]) == 0
    assert ensmix.load_config(noise[2]).augment.gaussian_noise.deviation == 0.2

    for name in ("noise", "my_mixer", "my_loss", "my_average"):
        Path(f"{name}.py").unlink()
        del sys.modules[name]
    trained = ensmix.load_run("runs/digits_mine-smoke-seed0")
    assert trained.config.augment.gaussian_noise.deviation == 0.05
    assert trained.config.augment.camixup.mixer.name == "my_mixer:CutMix"
    assert trained.history[0]["augment"]["camixup/share_mixed"] > 0


@pytest.mark.parametrize(
    ("name", "ensemble"),
    [
        ("my_cnn:CNN", "batch_ensemble"),
        ("my_network:Small", "batch_ensemble"),
        ("my_nnx:Bridged", "deep"),
    ],
)
def test_your_own_network(examples, name, ensemble, capsys):
    if "nnx" in name:
        pytest.importorskip("flax.nnx", reason="needs the extra nnx", exc_type=ImportError)
    changes = {"network.name": name, "ensemble.name": ensemble, "ensemble.size": 2}
    setup, _ = prepare(
        Experiment.parse(ensmix.load_config("digits_be", changes)), RunFolder(Path("run"))
    )
    state, _ = jax.eval_shape(
        setup.trainer.step, setup.trainer.abstract_state, setup.abstract_examples
    )
    assert state == setup.trainer.abstract_state
    assert "batch_stats" in state.variables
    assert "warning" not in capsys.readouterr().err


@pytest.mark.slow
def test_the_commands_for_your_own_networks(examples):
    pytest.importorskip("flax.nnx", reason="needs the extra nnx", exc_type=ImportError)
    for number, command in enumerate(examples[2:]):
        assert main([*command, f"--workdir={number}", "--config.runtime.devices=1"]) == 0
        assert ensmix.load_run(str(number)).results["test"]["ensemble"]["accuracy"] > 0.9


def test_a_new_score_from_saved_logits():
    Path("predictions/ood").mkdir(parents=True)
    np.savez("predictions/in_domain.npz", member_logits=[[[5, 0]], [[1, 2]]])
    np.savez("predictions/ood/other.npz", member_logits=[[[3, 0]]])
    assert run(*blocks("docs/methods.md", "python"))["measure"](".", "other")["auroc"] == 0.5


def test_the_layers_in_your_own_model(examples):
    assert "batch_stats" in runpy.run_path("my_model.py")["variables"]


def test_the_readmes_python(monkeypatch):
    one = jax.devices()[:1]  # As on a laptop.
    monkeypatch.setattr(jax, "devices", lambda *_: one)
    assert run(*blocks("README.md", "python"))["predictions"].classes.tolist() == [0, 1, 2, 3, 4]


@pytest.fixture
def walk_through():
    """Writes the folders that the page on photos speaks of, and gives its commands."""
    for first, folder in enumerate(("photos", "new_photos", "labelled_photos")):
        write_photos(
            folder, ("glass", "metal", "paper"), count=4 if first else 12, first=100 * first
        )
    commands = "".join(blocks("docs/photos.md", "sh")).splitlines()
    yield [shlex.split(command)[1:] for command in commands]
    assert Path("predictions.csv").read_text().count("\n") == 1 + 12
    assert all(Path(name).exists() for name in ("model2/model.onnx", "audit.html", "run-2"))


def test_the_walk_through_of_photos_with_a_tiny_dinov2(walk_through, monkeypatch):
    folder = Path(write_dinov2("hub")).absolute().parent
    monkeypatch.setattr("ensmix.io.model_files.hub_file", lambda _, name: folder / name)
    small = ["--size=8", *(f"--config.{key}={value}" for key, value in SMALL_FIT.items())]
    for words in walk_through:
        assert main([*words, *small * (words[0] in ("fit", "audit"))]) == 0, words

    rows = [f"{file},{file.parent.name}\n" for file in Path("photos").glob("*/*.png")]
    Path("labels.csv").write_text("".join(["file,label\n", *rows]))
    for name in ("fit", "audit"):
        function = functools.partial(getattr(ensmix, name), size=8, overrides=SMALL_FIT)
        monkeypatch.setattr(ensmix, name, function)
    Path("run").rename("of the commands")
    assert len(run(*blocks("docs/photos.md", "python"))["answers"]) == 12


@pytest.mark.slow
def test_the_walk_through_of_photos(walk_through):
    """It needs the model hub, so it runs outside this process and its guard."""
    for words in walk_through:
        finish(python("-m", "ensmix.main", *words, env={"JAX_NUM_CPU_DEVICES": "1"}), timeout=900)


def test_the_walk_through_from_photos_to_a_table(examples):
    page = (ROOT / "docs/own_data.md").read_text()
    for name, source in re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(source.replace("timm/resnet18.a1_in1k", write_dinov2("tiny")))
    for first, split in enumerate(("train", "test", "test_elsewhere")):
        write_photos(f"photos/{split}", "ab", 4 if first else 20, 100 * first)
        Image.open(f"photos/{split}/a/{100 * first}.png").resize((9, 9)).save(
            f"photos/{split}/a/{100 * first}.png"
        )
    script, *commands = blocks("docs/own_data.md", "sh")[0].replace("\\\n", "").splitlines()
    runpy.run_path(script.split()[1])
    tiny = ["--config.data.size=8", "--config.train.epochs=1", "--config.runtime.devices=1"]
    for command in commands:
        assert main([*shlex.split(command.replace("--seeds 3", "--seeds 1"))[1:], *tiny]) == 0
    plain, mine = ensmix.load_records(next(Path("runs").glob("sweep-*")))
    assert mine["test_elsewhere.worst_group_accuracy"] <= mine["test_elsewhere.accuracy"]
    assert Path(plain["folder"]).name == "my_photos-cpu-seed0"
    assert "mixed_loss" in ensmix.load_run(mine["folder"]).history[0]["train"]


def test_the_public_api_is_what_the_docs_list():
    table = (ROOT / "docs/extending.md").read_text().partition("## The public API")[2]
    rows = re.findall(r"^\| `(ensmix[\w.]*)` \| (.*) \|$", table, re.MULTILINE)
    assert len(rows) == 14
    for name, listed in rows:
        module = __import__(name, fromlist=["__all__"])
        assert sorted(re.findall(r"`(\w+)`", listed)) == sorted(module.__all__)
        assert all(hasattr(module, public) for public in module.__all__)


def test_the_page_of_keys_is_current():
    writer = runpy.run_path(ROOT / "docs/write_keys.py")
    assert writer["PAGE"].read_text("utf-8") == writer["page"](), "Run python docs/write_keys.py."


def test_the_tables_of_results_are_those_of_their_files():
    writer = runpy.run_path(ROOT / "docs/write_results.py")
    text = "".join(page.read_text("utf-8") for page in writer["PAGES"])
    assert text == writer["with_tables"](text), "Run python docs/write_results.py."
    assert all(f"results/{file.name}" in text for file in writer["FOLDER"].glob("*.csv"))


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_sweep_and_the_table_of_your_own_are_planned(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("gates.py").write_text(blocks("docs/studies.md", "python")[0])
    sweep = shlex.split(blocks("docs/studies.md", "sh")[0].replace("\\\n", ""))[1:]
    for command, ending in ((sweep, "alpha-paper"), (["reproduce", "gates.py"], "gates-paper")):
        assert main([*command, "--dry-run"]) == 0
        assert capsys.readouterr().out.endswith(f"runs/{ending}.\n")
