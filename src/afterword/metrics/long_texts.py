"""Long texts as strings of one character a word, which RapidFuzz aligns fastest. No word object is made."""

import sys

import numpy as np

MIXER = 0x9E3779B97F4A7C15

_FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_LONGEST_WORD = 256  # bytes


def as_characters(reference: str, hypothesis: str) -> tuple[str, str] | None:
    """Return None for texts that must be split the slow way. Units have ASCII white space between them."""
    ours, theirs = (text.encode(errors="surrogatepass") for text in (reference, hypothesis))
    data = b" ".join([b"", ours, theirs, b" " * 8])
    codes = np.frombuffer(data, np.uint8)
    blank = codes <= ord(" ")
    edges = np.flatnonzero(blank[1:] != blank[:-1]) + 1
    starts, sizes = edges[::2], edges[1::2] - edges[::2]
    control = (codes < 9) | ((codes > 13) & (codes < 28))
    if control.any() or sizes.max(initial=0) > _LONGEST_WORD:
        return None

    eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    keys = eights[starts] & _FIRST_BYTES[np.minimum(sizes, 8)]
    longer, done = np.flatnonzero(sizes > 8), 8
    while len(longer):
        mixed = keys[longer] * np.uint64(MIXER)
        following = eights[starts[longer] + done] & _FIRST_BYTES[np.minimum(sizes[longer] - done, 8)]
        keys[longer] = mixed ^ mixed >> 29 ^ following
        done += 8
        longer = longer[sizes[longer] > done]

    _, words, counts = np.unique(keys, return_inverse=True, return_counts=True)
    if len(counts) > sys.maxunicode:
        return None
    ranks = np.empty(len(counts), "<u4")  # RapidFuzz looks up those under 256 without hashing
    ranks[np.argsort(-counts)] = np.arange(len(counts))
    text = ranks[words].tobytes().decode("utf-32-le", "surrogatepass")
    cut = np.searchsorted(starts, len(ours) + 1)
    return text[:cut], text[cut:]
