import shlex

import pytest

import ensmix
from ensmix.cli import main, make_parser
from ensmix.cli.output import with_options
from tests.photo_files import touch
from tests.tiny import finish, python


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("", "{} holds this run, already finished.\n"),
        ("logging.getLogger('ensmix').setLevel(logging.WARNING)", ""),
        ("logging.basicConfig(format='%(name)s says')", "ensmix says\n"),
    ],
)
def test_a_python_caller_decides_what_the_library_says(tiny_run, setting, expected):
    folder = str(tiny_run.workdir)
    call = f"ensmix.train('{folder}/config.json', '{folder}')"
    script = f"import logging, ensmix\n{setting}\n{call}"
    assert finish(python("-c", script)) == ("", expected.format(folder))


def test_a_message_names_an_argument_in_python_and_an_option_in_a_shell(capsys):
    touch("photos/{north,south}/{cat,dog}/{1,2}.png")
    with pytest.raises(ensmix.InputError, match="Give `class_level=2` if cat is a class") as caught:
        ensmix.fit("photos")
    assert "--" not in str(caught.value)
    assert main(["fit", "photos"]) == 2
    assert "Give --class-level 2 if cat is a class" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argument", "command", "key", "value"),
    [
        ("`label_column='my label'`", "score x", "label_column", "my label"),
        ("`retrain=True`", "train --config x", "retrain", True),
        ("`onnx=False`", "export x --out y", "no_onnx", True),
    ],
)
def test_the_option_that_a_message_shows_can_be_typed(argument, command, key, value):
    words = shlex.split(f"{command} {with_options(argument)}")
    assert vars(make_parser().parse_args(words))[key] == value
