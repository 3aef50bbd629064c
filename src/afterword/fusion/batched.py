"""`advance` for many hypotheses at once, for the searches that ask a network for each next token.

Their vocabularies are too large to tabulate in every mode, and their tokens may hold part of a character.
So a token is read as bytes, and each whole character is advanced by itself.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Record, Records, array_at, hot, index, kernel, read_only
from afterword.fusion.advance import (
    PART_FIELDS,
    Fusion,
    State,
    add_parts,
    advance,
    initial_state,
    outlook,
    set_parts,
    set_state,
    state_of,
    weigh,
)
from afterword.fusion.phrases import PhraseList
from afterword.fusion.spelling import Alphabet, Spelling, tabulate
from afterword.fusion.weights import NO_PARTS, Parts
from afterword.lm.automaton import step
from afterword.lm.vocabulary import UNKNOWN
from afterword.text import folding

END_OF_TEXT = -1  # in place of a token

FUSED = np.dtype(
    [
        *((name, "<f8") for name in PART_FIELDS),  # settled
        ("bonus", "<f8"),  # the weighted parts, settled and expected
        ("credit", "<f8"),  # the share of the bonus that an unfinished phrase may still lose
        ("text", "<u8"),  # a hash of the folded words
        *((name, "<u4") for name in State._fields),
        *((name, "<u4") for name in ("code", "missing")),  # an unfinished character, and its bytes to come
        ("letters", "<u4"),
        ("broken", "<u4"),  # bytes that are part of no character
    ],
    align=True,
)
CALLED = np.dtype([("address", "<i8"), ("nodes", "<i8")])  # one utterance's phrase automaton

_PLANE, _FIRST_RARE_HAN, _CODES = 0x10000, 0x20000, 0x40000
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _SENTENCE_END = ord(" "), ord("\n")


class Characters(NamedTuple):
    """Each label's bytes, and how each character folds."""

    text: NDArray[np.uint8]
    starts: NDArray[np.int64]  # [labels + 1]
    columns: NDArray[np.uint32]  # by code point: its token in the spelling
    letters: NDArray[np.uint32]  # by code point: the letter that it folds to, or 0


def addresses(lists: Sequence[PhraseList]) -> Records:
    """The caller keeps the lists alive."""
    return np.array([(each.nodes.ctypes.data, len(each.nodes)) for each in lists], CALLED)


def spell_by_character(texts: Sequence[str]) -> tuple[Characters, Spelling, Alphabet]:
    """`texts` holds what each label adds to the transcript, with surrogates for stray bytes."""
    encoded = [unicodedata.normalize("NFC", text).encode(errors="surrogateescape") for text in texts]
    codes = sorted(map(ord, set(b" ".join(encoded).decode(errors="surrogateescape"))))
    columns, letters = np.zeros(_CODES, np.uint32), np.zeros(_CODES, np.uint32)
    pieces = {folding.WORD_END: 0}
    if any(0xDC80 <= code <= 0xDCFF for code in codes):  # loose bytes can spell any character
        codes = [*range(_PLANE), *(code for code in codes if code >= _PLANE)]
        columns[_FIRST_RARE_HAN:] = pieces.setdefault(folding.representative(chr(_FIRST_RARE_HAN))[0], 1)
        letters[_FIRST_RARE_HAN:] = range(_FIRST_RARE_HAN, _CODES)
    codes = [code for code in codes if code < _CODES]
    stand_ins, letters[codes] = zip(*map(folding.representative, map(chr, codes)), strict=True)
    columns[codes] = [pieces.setdefault(text, len(pieces)) for text in stand_ins]
    spelling = tabulate(list(pieces))
    starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    text = np.frombuffer(b"".join(encoded), np.uint8)
    table = Characters(text, read_only(starts), read_only(columns), read_only(letters))
    return table, spelling, Alphabet(np.union1d(letters[letters > 0], spelling.symbols))


@hot
def _read(now: Record, byte: int) -> int:
    """Take one more byte of UTF-8. Return the character that it completes, or -1."""
    now.broken += (0x80 <= byte < 0xC0) != (now.missing > 0)
    if byte < 0x80:
        now.missing = 0
        return byte
    if byte >= 0xC0:
        now.missing = 1 + (byte >= 0xE0) + (byte >= 0xF0)
        now.code = byte & (0x3F >> index(now.missing))
    elif now.missing:
        now.code, now.missing = index(now.code) << 6 | byte & 0x3F, now.missing - 1
        if not now.missing:
            return min(index(now.code), _CODES - 1)
    return -1


@hot
def _write(fusion: Fusion, called: Records, now: Record, column: int, letter: int) -> None:
    spelled = fusion.spelling.steps[now.mode, column]
    for i in range(np.int64(spelled.first), np.int64(spelled.last)):
        symbol = index(fusion.spelling.symbols[i])
        if symbol != _SENTENCE_END:
            now.text = (now.text ^ np.uint64(symbol + (letter << 32 if symbol > _SPACE else 0))) * _MIX
            now.text ^= now.text >> np.uint64(29)
            now.letters += symbol > _SPACE
    state, parts = advance(fusion, called, state_of(now), column, letter)
    set_state(now, state)
    set_parts(now, add_parts(now, parts))


@hot
def _outlook(fusion: Fusion, called: Records, state: State) -> Parts:
    """A word's end shows a token late, by when a narrow beam has lost it. So its context counts at once."""
    ahead, word = outlook(fusion, called, state), index(fusion.lexicon.nodes[state.node].word)
    if word == UNKNOWN or fusion.lexicon.by_character:
        return ahead
    lm = step(fusion.lm, state.context, word)[1]
    if ahead.lm > fusion.lm.arcs[word].logp:  # a longer word is commoner
        lm = max(lm, ahead.lm)
    return Parts(lm, ahead.length, ahead.bias, ahead.unknown_word, ahead.unknown_character)


@kernel("the beam search")
def begin(fusion: Fusion, fused: Records) -> None:
    """Make zeroed records into empty hypotheses."""
    for i in range(len(fused)):
        set_state(fused[i], initial_state(fusion))


@kernel("the beam search")
def advance_each(
    fusion: Fusion, characters: Characters, called: Records, fused: Records, tokens: NDArray[np.int64]
) -> None:
    """Follow each hypothesis by its token, in place, with its own phrases in `called`."""
    for i in range(len(fused)):
        now, phrases = fused[i], array_at(called[i].address, called[i].nodes, fusion.listed)
        ends = tokens[i] == END_OF_TEXT
        first, last = (0, 1) if ends else (characters.starts[tokens[i]], characters.starts[tokens[i] + 1])
        for at in range(first, last):
            code = 0 if ends else _read(now, index(characters.text[at]))
            if code >= 0:
                column = fusion.spelling.steps.shape[1] - 1 if ends else index(characters.columns[code])
                _write(fusion, phrases, now, column, index(characters.letters[code]))
        ahead = NO_PARTS if ends else _outlook(fusion, phrases, state_of(now))
        now.bonus = weigh(fusion.weights, add_parts(now, ahead))
        now.credit = fusion.weights.bias * ahead.bias
