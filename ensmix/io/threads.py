"""Work that waits for a disk or leaves the GIL, as decoding does."""

import collections
import concurrent.futures
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ensmix.io.limits import usable_cores

A = TypeVar("A")
B = TypeVar("B")

_MOST_THREADS = 32


def mapped(
    function: Callable[[A], B], items: Iterable[A], workers: int | None = None, *, ahead: int = 4
) -> Iterator[B]:
    """`map` in threads, by default one a core. Each keeps at most `ahead` results waiting.

    An executor's own `map` has no such limit, and would fill the memory.
    """
    count = workers or min(usable_cores(), _MOST_THREADS)
    with concurrent.futures.ThreadPoolExecutor(count) as pool:
        pending: collections.deque[concurrent.futures.Future[B]] = collections.deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead * count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
