import threading
from pathlib import Path

import pytest

import ensmix
from ensmix.io.paths import as_path
from ensmix.runs.folder import RunFolder
from ensmix.runs.workdir import check_usable
from tests.bucket import Bucket
from tests.tiny import assert_same_run, finish, python

# In a process of its own, since the clients read their addresses as they are imported.
STOP_RESUME_AND_GATHER = """
import contextlib, ensmix
from ensmix.cli import main
from tests.tiny import stopping_at, tiny_arguments

with stopping_at(15), contextlib.suppress(ensmix.PreemptedError):
    main(tiny_arguments("gs://bucket/runs/my run"))
flags = tiny_arguments("gs://bucket/runs")[2:]
assert main(["reproduce", "digits", "--rows=CAMixup", "--seeds=1", *flags]) == 0
assert main(["evaluate", "gs://bucket/runs/my run", "--config.predictor.name=temperature"]) == 0
assert main(tiny_arguments("gs://misspelt/run")) == 2
"""


@pytest.fixture
def bucket():
    with Bucket() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_run_in_a_bucket_resumes_and_opens_after_a_download(tiny_run, bucket):
    output, errors = finish(python("-c", STOP_RESUME_AND_GATHER, env=bucket.environment))
    assert "Resuming after step 4 of epoch 3" in errors
    assert "no bucket gs://misspelt" in errors
    assert "Report: gs://bucket/runs/digits-paper/index.html" in output
    assert not list(Path().iterdir())

    written = sorted(bucket.objects, key=lambda name: bucket.objects[name][0])
    assert [name for name in written if "/temperature/" in name][-1].endswith("results.json")
    for name, (_, content) in bucket.objects.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    assert_same_run(ensmix.load_run("runs/my run"), tiny_run)
    assert {path.name for path in Path("runs/my run/checkpoints").iterdir()} == {"18", "24"}
    assert Path("runs/my run/evaluations/temperature/results.json").exists()
    assert b"validation/ensemble/ece" in max(Path("runs/my run/tensorboard").iterdir()).read_bytes()


def test_other_addresses_are_refused():
    with pytest.raises(ensmix.InputError, match="gs://BUCKET"):
        ensmix.load_run("https://example.org/run")


def test_a_path_that_would_lose_the_checkpoints_is_refused_before_training():
    with pytest.raises(ensmix.InputError, match=r"with \[ in its path"):
        check_usable(RunFolder(as_path("gs://bucket/photos [2024]")))
