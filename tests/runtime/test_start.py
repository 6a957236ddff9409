import os
from pathlib import Path

from ensmix.runtime.devices import trim


def test_the_compilation_cache_keeps_what_was_read_last_up_to_its_limit():
    for name, read_at in {"a": 300, "b": 100, "c": 400, "d": 200}.items():
        Path(name).write_bytes(bytes(10))
        os.utime(name, (read_at, 1000 - read_at))
    trim(Path(), 40)
    assert len([*Path().iterdir()]) == 4
    trim(Path(), 29)
    assert sorted(file.name for file in Path().iterdir()) == ["a", "c"]


def test_the_autotuning_results_of_a_gpu_are_trimmed_with_the_rest():
    Path("autotuning/tmp").mkdir(parents=True)
    for name, read_at in {"autotuning/old": 100, "autotuning/new": 300, "program": 200}.items():
        Path(name).write_bytes(bytes(10))
        os.utime(name, (read_at, read_at))
    trim(Path(), 20)
    assert sorted(file.name for file in Path().rglob("*") if file.is_file()) == ["new", "program"]
