import platform

import pytest

from tests.tiny import finish, python

_KEPT = """
import numpy, psutil
from ensmix.runtime import host
host.free_host_bytes, host.may_use_accelerator = lambda: 12 * 25_000_000, lambda: False
host.keep_freed_memory()
for size in (20_000_000, 100_000_000):
    block = numpy.ones(size, "uint8")
    before = psutil.Process().memory_info().rss
    del block
    print(before - psutil.Process().memory_info().rss < size / 2)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="The settings are glibc's.")
def test_a_freed_block_is_kept_only_if_a_dozen_of_it_would_fit():
    assert finish(python("-c", _KEPT))[0].split() == ["True", "False"]
