import dataclasses
import json
import logging
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import ensmix
from ensmix import DivergedError, InputError
from ensmix.augment.camixup import CAMixup
from ensmix.metrics import score
from ensmix.runs import checkpoints
from ensmix.runs.folder import RunFolder
from ensmix.training import progress
from ensmix.training.hooks import Checkpoints, seconds_between_checkpoints
from ensmix.training.job import Job
from ensmix.training.loop import run_epochs
from tests.cifar_files import write_cifar
from tests.jobs import compiled
from tests.tiny import assert_same_run, train_tiny


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_runs_folder(tiny_run):
    folder = tiny_run.workdir
    results = json.loads((folder / "results.json").read_text())
    config = json.loads((folder / "config.json").read_text())
    assert (results["format"], config["format"], config["train"]["epochs"]) == (2, 2, 4)
    assert (config["versions"]["jax"], config["devices"]["count"]) == (jax.__version__, 1)
    assert [record["epoch"] for record in tiny_run.history] == [1, 2, 3, 4]
    assert b"validation/ensemble/ece" in next((folder / "tensorboard").iterdir()).read_bytes()

    for split, count in {"test": 450, "validation": 250}.items():
        saved = np.load(folder / "predictions" / f"{split}.npz")
        assert (saved["format"], saved["member_probs"].shape) == (2, (count, 2, 10))
        rescored = score(saved["labels"], probs=saved["member_probs"])
        assert results[split]["count"] == count
        for view in ("ensemble", "individual"):
            assert results[split][view] == pytest.approx(rescored[view], abs=1e-6)


def test_tensorboard_gets_the_loss_of_the_steps_within_an_epoch(tiny_run):
    content, losses = next((tiny_run.workdir / "tensorboard").iterdir()).read_bytes(), {}
    while content:  # Each record has its length and a checksum before it, and a checksum after.
        end = 12 + int.from_bytes(content[:8], "little")
        event, content = Event.FromString(content[12:end]), content[end + 4 :]
        for value in (value for value in event.summary.value if value.tag == "train/step_loss"):
            losses[event.step] = value.simple_value
    assert [*losses] == [*range(1, 25)]
    last_epoch = np.mean([losses[step] for step in range(19, 25)])
    assert last_epoch == pytest.approx(tiny_run.history[-1]["train"]["loss"], rel=1e-4)


def test_the_gate_opens_for_some_classes(tiny_run):
    gates = np.array([record["augment"]["camixup/gate"] for record in tiny_run.history])
    assert (gates.shape, set(gates.ravel())) == ((4, 2, 10), {0, 1})


def test_validation_can_be_rarer_unless_a_method_adapts_to_it(tiny_run):
    def validated(run):
        return [record["epoch"] for record in run.history if "validation" in record]

    rarely = {"runtime.validate_every": 3}
    assert validated(train_tiny("plain", rarely | {"augment.chain": "crop_flip"})) == [3, 4]
    adapting = train_tiny("adapting", rarely)
    assert validated(adapting) == [1, 2, 3, 4]
    assert_same_run(adapting, tiny_run)


def test_a_gate_can_see_the_parts_of_the_validation_split_in_turn(monkeypatch):
    seen, adapt = [], CAMixup.adapt
    monkeypatch.setattr(CAMixup, "adapt", lambda *a: seen.append(a[-1].labels) or adapt(*a))
    rarely = train_tiny("rarely", {"train.adapt_parts": 3, "runtime.validate_every": 4})
    assert [record["epoch"] for record in rarely.history if "validation" in record] == [4]
    counts = np.array([np.bincount(labels, minlength=10) for labels in seen])
    whole = np.bincount(rarely.predictions("validation").labels)
    assert counts[:3].sum(axis=0).tolist() == whole.tolist()
    assert (abs(counts - whole / 3) < 1).all()
    assert seen[3].tolist() == seen[0].tolist() != seen[1].tolist()

    often = train_tiny("often", {"train.adapt_parts": 3})
    assert [r["augment"] for r in often.history] == [r["augment"] for r in rarely.history]


@pytest.mark.parametrize("devices", [pytest.param(4, marks=pytest.mark.slow), 8])
def test_more_devices_reach_the_same_run(tiny_run, devices):
    run = train_tiny("run", {"runtime.devices": devices, "evaluate.batch_size": 77})
    assert_same_run(run, tiny_run, tolerance=1e-3)
    assert run.results["test"]["count"] == 450
    assert run.results["test"]["ensemble"]["nll"] == pytest.approx(
        tiny_run.results["test"]["ensemble"]["nll"], abs=1e-3
    )


def test_the_batch_is_sharded_and_the_state_replicated_and_donated():
    job = compiled({"runtime.devices": 8})
    state, examples = job.setup.initial_state().packed(), job.examples(0)
    after, _ = job.step(state, examples)
    assert examples.inputs.dtype == np.uint8
    assert examples.inputs.addressable_shards[0].data.shape == (2, 2, 8, 8, 1)
    assert all(leaf.is_fully_replicated for leaf in jax.tree.leaves(after))
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state.variables))


def test_the_loop_alone_needs_no_folder_and_gives_the_runs_weights(tiny_run):
    job = compiled()
    state = run_epochs(job, job.setup.initial_state())
    jax.tree.map(np.testing.assert_array_equal, state.variables, tiny_run.model.variables)
    assert not [*Path().iterdir()]


def interrupted(workdir, monkeypatch, changes=None):
    """A run that stopped after it logged epoch 3, but before it saved it."""

    def stop(_, state, record):
        if record["epoch"] == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "on_epoch", stop)
        with pytest.raises(KeyboardInterrupt):
            train_tiny(workdir, changes)


def test_resumed_equals_unbroken(tiny_run, monkeypatch, capsys):
    workdir = Path("un café/my run")
    interrupted(workdir, monkeypatch)
    with (workdir / "metrics.jsonl").open("a") as file:
        file.write('{"epoch": 4, "st')
    shutil.copytree(workdir / "checkpoints/12", workdir / "checkpoints/18.orbax-checkpoint-tmp")
    with pytest.raises(InputError, match="unfinished"):
        ensmix.load_run(workdir)

    run = train_tiny(workdir)
    assert "Resuming after epoch 2" in capsys.readouterr().err
    assert_same_run(run, tiny_run)
    assert run.results["test"] == tiny_run.results["test"]


def test_a_run_resumes_on_other_devices(tiny_run, monkeypatch):
    interrupted("run", monkeypatch)
    assert_same_run(train_tiny("run", {"runtime.devices": 8}), tiny_run, tolerance=1e-3)


def test_other_evaluation_settings_are_pointed_out_and_can_be_applied(tiny_run, capsys):
    shutil.copytree(tiny_run.workdir, "run")
    assert train_tiny("run", {"data.test_size": 100}).results["test"]["count"] == 450
    assert "data.test_size (None there, 100 here)" in capsys.readouterr().err
    Path("run/results.json").unlink()
    run = train_tiny("run", {"data.test_size": 100})
    assert run.results["test"]["count"] == run.config.data.test_size == 100
    assert run.history == tiny_run.history


def test_mixup_with_no_partner_is_refused():
    with pytest.raises(InputError, match="no partner"):
        train_tiny("run", {"train.batch_size": 2})


def test_a_run_does_not_resume_on_other_data(tiny_run):
    shutil.copytree(tiny_run.workdir, "run", ignore=shutil.ignore_patterns("results.json"))
    stored = Path("run/config.json")
    stored.write_text(stored.read_text().replace("crc32:", "crc32:1"))
    with pytest.raises(InputError, match="other training data"):
        train_tiny("run")


def test_a_finished_run_is_left_alone(tiny_run):
    before = contents(tiny_run.workdir)
    assert train_tiny(tiny_run.workdir, {"runtime.devices": 2}).results == tiny_run.results
    with pytest.raises(InputError, match=r"seed \(0 there, 1 here\); train.epochs \(4 there, 9"):
        train_tiny(tiny_run.workdir, {"seed": 1, "train.epochs": 9})
    assert contents(tiny_run.workdir) == before


@pytest.mark.parametrize("name", ["config.json", "results.json", "report.html"])
def test_somebody_elses_files_are_not_overwritten(name):
    Path(name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match=name):
        train_tiny(".")
    assert Path(name).read_text() == '{"mine": 1}'


def test_a_second_run_in_one_folder_is_refused():
    with RunFolder(Path("run")).locked(), pytest.raises(InputError, match="Another run"):
        train_tiny("run")


def test_a_folder_that_cannot_be_made_is_named():
    Path("file").touch()
    with pytest.raises(InputError, match="Cannot write to file/run"):
        train_tiny("file/run")


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint():
    with pytest.raises(DivergedError, match="nan at step 13"):
        train_tiny("run", {"augment.chain": "tests.outside:Poison", "data.hold_out": "if_needed"})
    assert checkpoints.latest_step(Path("run/checkpoints")) == 12
    assert not Path("run/results.json").exists()


@pytest.mark.parametrize("mid_epoch_seconds", [0, 600])
def test_weights_that_the_loss_does_not_show_to_be_infinite_are_never_saved(mid_epoch_seconds):
    job, steps = (
        compiled({"runtime.mid_epoch_checkpoint_seconds": mid_epoch_seconds}),
        iter(range(24)),
    )

    def overflowing(packed, examples):
        packed, loss = job.step(packed, examples)
        state = job.setup.trainer.unpacked(packed)
        if next(steps) == 8:  # Training does not read the running statistics.
            statistics = jax.tree.map(lambda x: x + np.inf, state.variables["batch_stats"])
            state = state.replace(variables=state.variables | {"batch_stats": statistics})
        return state.packed(), loss

    with (
        pytest.raises(DivergedError, match="weights became NaN or infinite at step 12"),
        Checkpoints(job.setup, Path("run/checkpoints"), 0) as saving,
    ):
        run_epochs(dataclasses.replace(job, step=overflowing), job.setup.initial_state(), [saving])
    assert checkpoints.latest_step(Path("run/checkpoints")) == (6 if mid_epoch_seconds else 8)


@pytest.mark.parametrize(("megabytes", "seconds"), [(0.1, 10), (290, 290), (5000, 600)])
def test_a_larger_checkpoint_is_written_less_often(megabytes, seconds):
    state = {"weights": np.broadcast_to(np.uint8(0), int(megabytes * 1e6))}
    assert seconds_between_checkpoints(state) == seconds


def test_a_batch_that_the_devices_do_not_divide():
    with pytest.raises(InputError, match="Use 32 or 48"):
        train_tiny("run", {"runtime.devices": 8, "train.batch_size": 40})
    with pytest.raises(InputError, match=r"3 passes .* Use 30 or 36"):
        train_tiny("run", {"train.accumulate": 3})
    assert not Path("run").exists()


def test_a_step_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match=r"GB of memory.*train.accumulate.*digits_camixup:cpu"):
        train_tiny("run", {"runtime.memory_limit_gb": 1e-6})


def test_running_out_of_memory_names_accumulation(monkeypatch):
    monkeypatch.setattr(Job, "validate", lambda *_: jax.numpy.ones(2**50).block_until_ready())
    with pytest.raises(InputError, match=r"ran out of memory. Raise train.accumulate"):
        train_tiny("run")


@pytest.mark.slow
def test_accumulation_needs_less_memory():
    changes = {"train.batch_size": 512, "network.widths": (16,)}
    whole, split = (compiled(changes | {"train.accumulate": n}).step for n in (1, 8))
    assert (
        split.memory_analysis().temp_size_in_bytes < whole.memory_analysis().temp_size_in_bytes / 4
    )


def test_a_long_run_says_so_after_its_first_steps(monkeypatch, capsys):
    interrupted("run", monkeypatch, {"train.epochs": 300_000_000})
    messages = capsys.readouterr().err
    assert messages.count("days on this hardware. The cpu scale (digits_camixup:cpu)") == 1


def test_a_profile_is_written_on_request_and_changes_nothing(tiny_run):
    assert_same_run(train_tiny("run", {"runtime.profile_steps": 2}), tiny_run)
    (trace,) = Path("run/tensorboard").rglob("*.xplane.pb")
    planes = jax.profiler.ProfileData.from_file(str(trace)).planes
    events = [event.name for plane in planes for line in plane.lines for event in line.events]
    assert any("fusion" in name for name in events)
    assert not list(tiny_run.workdir.rglob("*.xplane.pb"))


def test_bfloat16_learns_from_fewer_images_than_an_odd_batch():
    changes = {"data.train_size": 10, "ensemble.sampler": "tiled", "train.batch_size": 33}
    changes |= {"train.dtype": "bfloat16", "augment.chain": "mixup", "train.epochs": 30}
    changes |= {"optimizer.learning_rate": 0.3, "runtime.checkpoint_seconds": 99}
    history = train_tiny("run", changes).history
    assert history[-1]["train"]["loss"] < 0.8 * history[0]["train"]["loss"]


def test_caugmixup_on_cifar_files_at_the_smoke_scale(tmp_path):
    write_cifar(tmp_path / "data")
    run = ensmix.train(ensmix.load_config("cifar10_caugmixup:smoke", {"runtime.devices": 1}))
    assert run.workdir == tmp_path / "runs/cifar10_caugmixup-smoke-seed0"
    assert (run.results["validation"]["count"], run.results["test"]["count"]) == (100, 40)


def test_nothing_compiles_twice(caplog):
    jax.clear_caches()  # It comes last, since the tests after it would pay for this.
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        train_tiny("run")
    compiled = [r.message.split()[1] for r in caplog.records if r.message.startswith("Compiling")]
    for name in (
        "jit(packed_step)",
        "jit(epoch_summary)",
        "jit(predict_batch)",
        "jit(_take_each)",
    ):
        assert compiled.count(name) == 1
