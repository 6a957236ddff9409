import pytest

from tests.tiny import finish, python

TO_A_FILE = """
import os, resource, sys
from ensmix.cli import main
os.dup2(os.open("output", os.O_WRONLY | os.O_CREAT), 1)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
sys.exit(main(["--help"]))
"""


@pytest.mark.parametrize("buffering", [["-u"], []])
def test_standard_output_on_a_full_disk_is_one_line(buffering):
    _, errors = finish(python("-B", *buffering, "-c", TO_A_FILE), status=2)
    assert errors.startswith("error: Cannot write to standard output: File too large.")
    assert errors.count("\n") == 1
