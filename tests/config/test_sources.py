import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from ensmix.config.experiment import Experiment
from ensmix.runs.code import Code, current_code, edited_among, source_fingerprint, sources_of

FILES = {
    "mine/__init__.py": "raise SystemExit",
    "mine/method.py": "import json, numpy, ensmix\nfrom . import base\nclass A: x = 1",
    "mine/base.py": "def f():\n    from shared_parts import g",
    "shared_parts.py": "import mine.method\ng = 1",
    "unrelated.py": "h = 1",
    "alone.py": "class A: x = 1",
}


@pytest.fixture(autouse=True)
def _files(monkeypatch):
    Path("mine").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())


@pytest.mark.parametrize(
    ("file", "added", "counts"),
    [
        ("mine/method.py", "y = 2", True),
        ("mine/base.py", "y = 2", True),
        ("shared_parts.py", "y = 2", True),
        ("mine/method.py", "\r\n# A remark.", False),
        ("unrelated.py", "y = 2", False),
    ],
)
def test_it_follows_the_users_imports_without_running_them(file, added, counts):
    before = source_fingerprint("mine.method:A")
    Path(file).write_text(f"{FILES[file]}\n{added}")
    assert (source_fingerprint("mine.method:A") != before) == counts


def test_a_loaded_class_keeps_its_fingerprint_until_it_is_loaded_again():
    module = importlib.import_module("alone")
    before = source_fingerprint("alone:A")
    Path("alone.py").write_text("class A: x = 1000")
    assert source_fingerprint("alone:A") == before
    importlib.reload(module)
    assert source_fingerprint("alone:A") != before
    del sys.modules["alone"]


def test_code_that_is_gone_or_was_never_recorded_has_not_changed():
    keys = {"augment.chain": ["mixup", "alone:A"], "train.start_from": "hf:name"}
    code = Code(sources_of(keys), None, None)
    assert list(code.sources) == ["alone:A"]
    Path("alone.py").write_text("class A: x = 2")
    assert edited_among(code, keys) == ["alone:A"]
    assert edited_among(Code({}, None, None), keys) == []
    Path("alone.py").unlink()
    assert edited_among(code, keys) == []


def test_the_commit_is_that_of_the_current_folder():
    def git(*words):
        who = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        return subprocess.check_output(["git", *who, *words], text=True).strip()

    experiment = Experiment.parse({})
    assert current_code(experiment).commit is None
    for command in (["init"], ["add", "."], ["commit", "-m", "Begin"], ["tag", "-am", "1", "v1"]):
        git(*command)
    assert current_code(experiment).commit == git("rev-parse", "HEAD")
    Path("alone.py").write_text("")
    assert current_code(experiment).commit == git("rev-parse", "HEAD") + "-dirty"
