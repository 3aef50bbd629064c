"""A model's labels as the text that they add, and the alphabet that this text is drawn from."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, read_only
from afterword.text import folding

UNSPELLABLE = "\1"

STEP = np.dtype(
    [("multiplier", "<u8"), ("addend", "<u8"), ("first", "<u4"), ("last", "<u4"), ("mode", "<u4")], align=True
)

_SPECIAL = re.compile(r"<\|?/?\w[\w/ -]*\|?>|\[\w+\]|▁?⁇▁?")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_HASH_BASE, _HASH_MODULUS = 0x9E3779B97F4A7C15, 1 << 64
_LATIN_ACCENTS = re.compile("[\u0300-\u036f]")


class Spelling(NamedTuple):
    """Folding, tabulated per token. The token after the last label ends the utterance."""

    steps: Records  # [modes, labels + 1]: the symbols added, how they change the text's hash, the next mode
    symbols: NDArray[np.uint32]  # code points of folded text


def label_texts(labels: Sequence[str], blank: int) -> list[str]:
    """Return the text that each label adds. A byte that is not a whole character becomes a surrogate."""
    texts = ["" if i == blank else label for i, label in enumerate(labels)]
    if any(text.startswith("Ġ") and len(text) > 1 for text in texts):
        return ["" if _SPECIAL.fullmatch(text) else _from_byte_level(text) for text in texts]
    word_pieces = any(text.startswith("##") and text.strip("#") for text in texts)
    bar_is_space = not word_pieces and not any(" " in text or "▁" in text for text in texts)
    for i, text in enumerate(texts):
        if text.lower() in ("<space>", "<sp>") or (text == "|" and bar_is_space):
            texts[i] = " "
        elif byte := _BYTE.fullmatch(text):
            texts[i] = bytes.fromhex(byte[1]).decode(errors="surrogateescape")
        elif _SPECIAL.fullmatch(text):
            texts[i] = ""
        elif word_pieces and text:
            texts[i] = text[2:] if text.startswith("##") else " " + text
        else:
            texts[i] = text.replace("▁", " ")
    return texts


def _from_byte_level(label: str) -> str:
    """Undo byte-level BPE's printable alphabet, where the unprintable bytes are numbered from U+0100."""
    if label.replace("Ġ", " ").isascii():
        return label.replace("Ġ", " ")
    codes = (
        _UNPRINTABLE[code - 256] if 256 <= code < 256 + len(_UNPRINTABLE) else code
        for code in map(ord, label)
    )
    return b"".join(bytes([c]) if c < 256 else chr(c).encode() for c in codes).decode(
        errors="surrogateescape"
    )


_UNPRINTABLE = [*range(33), *range(127, 161), 173]


def tabulate(texts: Sequence[str]) -> Spelling:
    """Fold each label's text in each mode that the labels can reach."""
    modes = [folding.Mode()]
    steps = []
    symbols: list[str] = []
    entries: dict[str, tuple[int, int, int, int]] = {}
    for mode in modes:  # grows while we go
        for folded, after in [
            *(folding.fold_piece(mode, text) for text in texts),
            (folding.finish(mode), modes[0]),
        ]:
            if after not in modes:
                modes.append(after)
            if folded not in entries:
                addend = 0
                for symbol in folded:
                    addend = (addend * _HASH_BASE + ord(symbol)) % _HASH_MODULUS
                multiplier = pow(_HASH_BASE, len(folded), _HASH_MODULUS)
                entries[folded] = (multiplier, addend, len(symbols), len(symbols) + len(folded))
                symbols += folded
            steps.append((*entries[folded], modes.index(after)))
    table = np.array(steps, STEP).reshape(len(modes), -1)
    return Spelling(read_only(table), code_points("".join(symbols)))


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


class Alphabet(dict[int, str]):
    """A `str.translate` table that respells folded text in the characters that a model can write.

    A character that the model lacks is decomposed, and then loses any Latin accent that the model lacks
    too: a model with "e" and no "é" writes "cafe". What is still missing becomes UNSPELLABLE.
    """

    def __init__(self, symbols: NDArray[np.uint32]) -> None:
        ends = folding.WORD_END + folding.UNIT_END + folding.SENTENCE_END
        self.characters = frozenset(map(chr, symbols.tolist())).union(ends)

    def respell(self, text: str) -> str:
        """`text.translate(self)`, which is slow on long texts beyond ASCII, where few characters change."""
        for character in set(text).difference(self.characters):
            text = text.replace(character, self[ord(character)])
        return text

    def __missing__(self, code: int) -> str:
        character = chr(code)
        parts = unicodedata.normalize("NFD", character)
        # A lone capital sigma folds to the medial form, wherever it stands.
        forms = (character, parts, _LATIN_ACCENTS.sub("", parts), character.replace("ς", "σ"))
        self[code] = next((form for form in forms if self.characters.issuperset(form)), UNSPELLABLE)
        return self[code]
