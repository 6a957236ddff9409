from pathlib import Path

from ensmix.io.paths import replacing, write_whole


def test_what_a_kill_left_is_removed_but_not_what_is_still_being_written():
    kept = {"mine.partial", ".download.tar.gz.partial"}
    for name in kept:
        Path(name).touch()
    Path(".ensmix.42.partial").mkdir()
    Path(".ensmix.42.partial/.lock").touch()
    with replacing(Path("slow")) as partial:
        partial.write_text("slow")
        write_whole(Path("quick"), b"quick")
    assert {path.name for path in Path().iterdir()} == {*kept, "slow", "quick"}
    assert Path("slow").read_text() == "slow"


def test_the_longest_name_can_be_written():
    write_whole(path := Path("x" * 255), b"whole")
    assert path.read_bytes() == b"whole"
