"""Running compiled code, which releases the GIL, on several cores."""

import collections
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from afterword.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_BY_DEFAULT = 32


def thread_count(threads: int | None) -> int:
    """Check a number of threads. None means a thread per core."""
    if threads is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _MOST_BY_DEFAULT)
    if threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")
    return threads


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Map on threads. Unlike an executor's map it takes items only as results are used, so memory is flat."""
    threads, items = thread_count(threads), iter(items)
    head = list(itertools.islice(items, 2))
    if threads == 1 or len(head) < 2:
        yield from map(function, itertools.chain(head, items))
        return
    with ThreadPoolExecutor(threads) as pool:
        running = collections.deque(pool.submit(function, item) for item in head)
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def slices(size: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, size)) for first in range(0, size, step)]
