import contextlib
import dataclasses
import email.utils
import io
import socket
import tarfile
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from ensmix import InputError
from ensmix.data import cifar, download
from ensmix.data.cifar import Cifar10
from ensmix.data.loading import load_dataset
from ensmix.io.attempts import DownloadError
from ensmix.io.console import logger
from tests.cifar_files import write_cifar
from tests.server import CONTENT, CUT_AFTER, archive_of, serving

PARTIAL = Path(".file.tar.gz.partial")


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(download, "time", types.SimpleNamespace(sleep=waits.append))
    return waits


@pytest.fixture
def serve(waits):
    with contextlib.ExitStack() as stack:
        yield lambda *answers, **options: stack.enter_context(serving(*answers, **options))


def starts(requests):
    return [int(request.get("Range", "0").strip("bytes=-")) for request in requests]


@pytest.mark.parametrize("first", [302, 429, 503, "cut", "html"])
def test_follows_redirects_and_retries_under_its_own_name(serve, tmp_path, first):
    remote, requests = serve(first, "file")
    assert download.fetch(remote, tmp_path / "new").read_bytes() == CONTENT
    paths = [request["path"] for request in requests]
    assert paths == ["/file.tar.gz", "/moved" if first == 302 else "/file.tar.gz"]
    assert all(request["User-Agent"].startswith("ensmix/") for request in requests)


@pytest.mark.parametrize(
    ("answer", "reason", "attempts"),
    [("html", "checksum", 3), (404, "404", 1), (429, "429", 3), ((429, 301), "wait of 5.0 min", 1)],
)
def test_a_failure_keeps_nothing(serve, tmp_path, answer, reason, attempts):
    remote, requests = serve(answer)
    with pytest.raises(DownloadError, match=reason):
        download.fetch(remote, tmp_path)
    assert len(requests) == attempts
    assert {path.suffix for path in tmp_path.iterdir()} <= {".lock", ".failed"}


def test_it_waits_as_long_as_it_is_told(serve, waits, tmp_path):
    date = email.utils.formatdate(time.time() + 200, usegmt=True)
    download.fetch(serve((429, 60), (503, date), "file")[0], tmp_path / "told")
    download.fetch(serve((429, "soon"), "file")[0], tmp_path / "not told")
    assert waits == [60, pytest.approx(190, abs=10), 1]


def test_a_download_goes_on_while_it_gets_further(serve, tmp_path):
    remote, requests = serve("cut")
    assert download.fetch(remote, tmp_path).read_bytes() == CONTENT
    assert starts(requests) == list(range(0, len(CONTENT), CUT_AFTER))
    assert not PARTIAL.exists()


@pytest.mark.parametrize("obstacle", [503, "html", "cut from zero"])
def test_a_later_command_resumes_even_through_a_redirect(serve, tmp_path, obstacle):
    with pytest.raises(DownloadError):
        download.fetch(serve("cut", obstacle)[0], tmp_path)
    assert not Path("file.tar.gz").exists()
    remote, requests = serve(302, "file")
    assert download.fetch(remote, tmp_path).read_bytes() == CONTENT
    assert starts(requests) == [CUT_AFTER] * 2


@pytest.mark.parametrize(
    ("left", "answer", "asked"),
    [
        (CONTENT[:7], "file from zero", [7]),
        (CONTENT, "file", [len(CONTENT)]),
        (CONTENT + b"!", "file", [len(CONTENT) + 1, 0]),
        (b"junk", "file", [4, 0]),
    ],
    ids=["ranges ignored", "whole", "too long", "wrong"],
)
def test_whatever_was_left_the_file_comes_out_right(serve, tmp_path, left, answer, asked):
    PARTIAL.write_bytes(left)
    remote, requests = serve(answer)
    assert download.fetch(remote, tmp_path).read_bytes() == CONTENT
    assert starts(requests) == asked


@pytest.mark.parametrize("answer", ["file", 403])
def test_jobs_that_start_together_ask_and_unpack_once(serve, tmp_path, monkeypatch, answer):
    said, waiting = [], threading.Semaphore(0)

    def say(message):
        said.append(message.split()[0])
        if message.startswith("Waiting"):
            waiting.release()

    def once_the_others_wait():
        return all(waiting.acquire(timeout=20) for _ in range(7)) and answer

    monkeypatch.setattr(logger, "info", say)
    Path("made").mkdir()
    Path("made/x").write_text("x")
    Path(".file.tar.gz.unpacking/sets/left by a kill").mkdir(parents=True)
    remote, requests = serve(once_the_others_wait, content=archive_of("made", "sets"))
    with ThreadPoolExecutor(8) as pool:
        jobs = [pool.submit(download.fetch_and_unpack, remote, tmp_path / "sets") for _ in range(8)]
    assert (len(requests), said.count("Unpacking")) == (1, answer == "file")
    if answer == "file":
        assert all([path.name for path in job.result().iterdir()] == ["x"] for job in jobs)
    else:
        assert all("answered 403" in str(job.exception()) for job in jobs)


def test_a_mirror_stands_in_for_the_publisher(serve, tmp_path, monkeypatch, capsys):
    (remote, of_publisher), (mirror, requests) = serve(403), serve("file", name="copies/")
    monkeypatch.setenv("ENSMIX_MIRROR", mirror.url.replace("//", "//me:secret@"))
    assert download.fetch(remote, tmp_path).read_bytes() == CONTENT
    assert (of_publisher, requests[0]["path"]) == ([], "/copies/file.tar.gz")
    assert "secret" not in capsys.readouterr().err
    monkeypatch.setenv("ENSMIX_MIRROR", "/scratch")
    with pytest.raises(InputError, match="ENSMIX_MIRROR is not an http"):
        download.fetch(remote, tmp_path / "other")


def test_an_unwritable_folder_is_a_failed_download(serve):
    Path("a file").touch()
    with pytest.raises(DownloadError, match="Cannot write to a file"):
        download.fetch(serve("file")[0], Path("a file/data"))


def test_a_file_put_there_by_hand_is_checked_and_used(serve, tmp_path):
    remote, requests = serve("file")
    (tmp_path / remote.name).write_bytes(CONTENT)
    download.fetch(remote, tmp_path)
    assert requests == []
    (tmp_path / remote.name).write_bytes(CONTENT[:50])
    assert download.fetch(remote, tmp_path).read_bytes() == CONTENT


def test_no_server_names_the_address_and_the_folder(serve, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/file"
        with pytest.raises(InputError) as error:
            download.fetch(download.RemoteFile(url, "md5:0"), tmp_path)
    assert url in str(error.value)
    assert f"put it in {tmp_path}" in str(error.value)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("../escaped", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)],
)
def test_a_member_that_could_escape_is_refused(tmp_path, name, kind):
    with tarfile.open("bad.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("harmless"))
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, "../elsewhere"
        tar.addfile(member)
    (tmp_path / "out").mkdir()
    with pytest.raises(InputError, match="outside the destination"):
        download.unpack(tmp_path / "bad.tar", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["bad.tar", "out"]


@pytest.mark.parametrize("chosen", [None, "new/cifar-10-batches-bin", "new/cifar-10-batches-py"])
def test_cifar_is_downloaded_once(serve, tmp_path, monkeypatch, chosen):
    folder, images, _ = write_cifar(tmp_path / "publisher")
    remote, requests = serve("file", content=archive_of(folder, folder.name))
    monkeypatch.setattr(Cifar10, "layout", dataclasses.replace(Cifar10.layout, archive=remote))
    for _ in range(2):
        np.testing.assert_array_equal(Cifar10(dir=chosen).read()[0]["train"].inputs, images)
    assert len(requests) == 1


def test_cifar10_neg_is_downloaded_and_divided_like_the_other_splits(serve, tmp_path, monkeypatch):
    write_cifar(tmp_path / "data")
    images, content = (
        np.arange(20, dtype=np.uint8).repeat(3072).reshape(20, 32, 32, 3),
        io.BytesIO(),
    )
    np.savez(content, data=images, labels=np.arange(20) % 10)
    monkeypatch.setattr(cifar, "NEG", serve("file", content=content.getvalue())[0])
    (Cifar10().folder / "CIFAR10_neg.npz").write_bytes(b"PK, and cut short")
    dataset = load_dataset(Cifar10(neg=True, in_domain_classes=5), needs_validation=False)
    assert dataset.info.counts == {"train": 100, "test": 20, "neg": 10}
    assert dataset.splits["neg"].inputs[:, 0, 0, 0].tolist() == [0, 1, 2, 3, 4, 10, 11, 12, 13, 14]
    assert {
        name: split.labels.min() for name, split in dataset.out_of_domain.items()
    } == dict.fromkeys(dataset.splits, 5)


def test_a_server_that_is_slow_to_accept_is_tried_again(serve, tmp_path, monkeypatch):
    remote, _ = serve("file")
    answers = [download.requests.ConnectTimeout(), mock.DEFAULT]
    get = mock.Mock(wraps=download.requests.get, side_effect=answers)
    monkeypatch.setattr(download.requests, "get", get)
    assert download.fetch(remote, tmp_path).read_bytes() == CONTENT
