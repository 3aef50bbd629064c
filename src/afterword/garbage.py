"""Keeping Python's cycle collector out of work that keeps all that it makes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 5_000_000


@contextmanager
def seldom_collected() -> Iterator[None]:
    """For reading rows and words, and for heavy imports. A search for cycles takes up to half the time."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _OBJECTS_PER_COLLECTION:  # the program, or a job around this one, has seen to it
        yield
        return
    gc.set_threshold(_OBJECTS_PER_COLLECTION, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
