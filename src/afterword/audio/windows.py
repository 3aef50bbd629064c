"""Cutting a stream of samples into overlapping windows, so that memory does not grow with its length."""

from collections.abc import Iterable, Iterator

import numpy as np

from afterword.audio import Samples


def windows(blocks: Iterable[Samples], length: int, overlap: int) -> Iterator[tuple[Samples, bool]]:
    """Yield each window, and whether it is the last. That one may run a third longer, so it is never tiny."""
    held: list[Samples] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block)
        while size > length + length // 3:
            samples = np.concatenate(held)
            yield samples[:length].copy(), False
            held = [samples[length - overlap :]]
            size = len(held[0])
    yield np.concatenate(held), True
