import dataclasses
from pathlib import Path

import pytest

from ensmix.cli import main
from ensmix.data.cifar import Cifar10
from ensmix.data.shift.sets import ARCHIVES
from tests.cifar_files import write_cifar
from tests.corrupted_files import write_corruptions
from tests.dinov2_files import write_dinov2
from tests.outside import Projection
from tests.server import archive_of, serving
from tests.tiny import finish, python


def test_a_tables_files_are_fetched_once_and_nothing_trains(monkeypatch, capsys):
    cifar = archive_of(write_cifar(Path("made"))[0], "cifar-10-batches-bin")
    corrupted = archive_of(write_corruptions(Path("made/sets")), "CIFAR-10-C")
    with (
        serving("file", content=cifar) as (data, of_data),
        serving(403, "file", content=corrupted, name="CIFAR-10-C.tar") as (sets, of_sets),
    ):
        monkeypatch.setattr(Cifar10, "layout", dataclasses.replace(Cifar10.layout, archive=data))
        monkeypatch.setitem(ARCHIVES, Cifar10, sets)
        command = ["download", "calibration-1", "--rows=cifar10", "--config.data.dir=here"]
        for status, word in ((2, "missing"), (0, "ready")):
            assert main(command) == status
            printed = capsys.readouterr().out.split()
            assert printed == ["ready", "data", "cifar10", word, "shift", "CIFAR-10-C"]
    assert (len(of_data), len(of_sets)) == (1, 2)
    assert Path("here/CIFAR-10-C/fog.npy").read_bytes() == Path("made/sets/fog.npy").read_bytes()
    assert not Path("runs").exists()


def test_weights_and_an_encoder_are_fetched(monkeypatch):
    write_dinov2(".")
    fetched = []
    monkeypatch.setattr(Projection, "load", lambda _: fetched.append("encoder"))
    monkeypatch.setattr(
        "ensmix.io.model_files.hub_file", lambda repo, name: fetched.append(repo) or Path(name)
    )
    flags = ["--config.encoder.name=tests.outside:Projection", "--config.train.start_from=hf:a/b"]
    assert main(["download", "digits", *flags]) == 0
    assert [*dict.fromkeys(fetched)] == ["a/b", "encoder"]


def test_reproduce_tries_a_failed_download_once_and_a_later_command_again(monkeypatch):
    with serving(404) as (data, requests):
        monkeypatch.setattr(Cifar10, "layout", dataclasses.replace(Cifar10.layout, archive=data))
        for commands in (1, 2):
            assert main(["reproduce", "calibration-2", "--rows=cifar10", "--scale=smoke"]) == 2
            assert len(requests) == commands


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--scale=cpu", "are for a table"), ("--config.shift.source=published", "No corruptions of")],
)
def test_a_mistake_is_refused(flag, message, capsys):
    assert main(["download", "--config=digits_be", flag]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_component_that_computes_as_it_loads_starts_no_accelerator():
    Path("eager.py").write_text(
        "import jax\nfrom tests.outside import Projection\n"
        "Projection.load = lambda _: print(jax.numpy.ones(1).device.platform)"
    )
    flags = ["--config=digits_be", "--config.encoder.name=eager:Projection"]
    process = python("-m", "ensmix.main", "download", *flags, env={"JAX_PLATFORMS": "cuda"})
    assert finish(process)[0].startswith("cpu")
