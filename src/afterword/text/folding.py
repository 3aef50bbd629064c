"""The one way in which LM text, phrases and a model's tokens are split and folded.

Folded text is lower case and in NFKC, with marks kept. Every word is followed by an end symbol, and nothing
else stands between words. Text can be folded in pieces of any size, which is how tokens are: a `Mode` holds
all that the next piece needs to know.
"""

import enum
import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from afterword.text.scripts import APOSTROPHES, UNSPACED_CHARACTER

FOLDING = "afterword-1"  # stored in LM files, since their words are only valid under this folding

WORD_END = " "
UNIT_END = "\t"  # ends a character of a script without spaces, where each counts as a word
SENTENCE_END = "\n"  # follows the last word's own end symbol

_SENTENCE_MARKS = "!?。।॥؟۔։።"
_REPLACEMENTS = {"™": "", "İ": "i", "−": "-"} | dict.fromkeys(APOSTROPHES, "'")
_REPLACED = re.compile(f"[{''.join(_REPLACEMENTS)}]")


class _Kind(enum.Enum):
    LETTER = enum.auto()
    DIGIT = enum.auto()
    UNSPACED = enum.auto()
    INVISIBLE = enum.auto()
    OTHER = enum.auto()


class Place(enum.Enum):
    BEFORE_SENTENCE = enum.auto()
    BETWEEN_WORDS = enum.auto()
    IN_WORD = enum.auto()
    IN_NUMBER = enum.auto()


class Mode(NamedTuple):
    place: Place = Place.BEFORE_SENTENCE
    held: str = ""  # a mark that stays or goes depending on the next character


# Marks that stay when the right thing follows: don't, 2.5, 1,000, 10:30, 120/80, -5, .5
_HOLDS = {
    Place.IN_WORD: "'.",
    Place.IN_NUMBER: ".,:/",
    Place.BETWEEN_WORDS: "-.",
    Place.BEFORE_SENTENCE: "-.",
}
_MARKS = _SENTENCE_MARKS + "".join(_HOLDS.values())


def fold(text: str) -> str:
    """Fold a whole text, which ends its last sentence."""
    if text.isascii() and text.isalpha():
        return text.lower() + WORD_END + SENTENCE_END
    folded, mode = fold_piece(Mode(), text)
    return folded + finish(mode)


def fold_lines(texts: Sequence[str]) -> list[str]:
    """Return each line's folded words, one space apart. Only what stands between letters takes any work."""
    lines = _normalized("\n".join(["a", *texts, "a"]))
    others = "".join(character for character in set(lines) if _kind(character) is not _Kind.LETTER)
    pieces = re.split(f"([{re.escape(others)}]+)", lines)
    gaps = {
        gap: "\n".join([" ".join(fold(line).split()) for line in f"a{gap}a".split("\n")])[1:-1]
        for gap in set(pieces[1::2])
    }
    pieces[1::2] = map(gaps.__getitem__, pieces[1::2])
    return "".join(pieces).split("\n")[1:-1]


def finish(mode: Mode) -> str:
    """Return what the end of the text adds."""
    return fold_piece(mode, "!")[0]


def fold_piece(mode: Mode, text: str) -> tuple[str, Mode]:
    """Return what `text` adds to the folded text, and the mode for the next piece."""
    out: list[str] = []
    place, held = mode

    def end_word(and_sentence: bool) -> Place:
        if place in (Place.IN_WORD, Place.IN_NUMBER):
            out.append(WORD_END)
        if place is Place.BEFORE_SENTENCE:
            return place
        if and_sentence:
            out.append(SENTENCE_END)
            return Place.BEFORE_SENTENCE
        return Place.BETWEEN_WORDS

    for character in _normalized(text):
        kind = _kind(character)
        if kind is _Kind.INVISIBLE:
            continue
        if held:
            if kind is _Kind.LETTER and held == "'":
                out.append(held)
            elif kind is _Kind.DIGIT and place is not Place.IN_WORD:
                out.append(held)
                place = Place.IN_NUMBER
            else:
                place = end_word(held == "." and kind not in (_Kind.LETTER, _Kind.DIGIT))
            held = ""
        if kind is _Kind.LETTER:
            if place is Place.IN_NUMBER:  # 500mg is 500 mg, but b12 is one word
                out.append(WORD_END)
            out.append(character)
            place = Place.IN_WORD
        elif kind is _Kind.DIGIT:
            out.append(str(unicodedata.digit(character)))
            place = place if place is Place.IN_WORD else Place.IN_NUMBER
        elif kind is _Kind.UNSPACED:
            end_word(False)
            out.append(character + UNIT_END)
            place = Place.BETWEEN_WORDS
        elif character in _HOLDS[place]:
            held = character
        else:
            place = end_word(character in _SENTENCE_MARKS)
    return "".join(out), Mode(place, held)


def representative(character: str) -> tuple[str, int]:
    """Return a text that folds as `character` does, and the letter to write in place of that text's, or 0."""
    plain = _normalized(character)
    kind = _kind(plain) if len(plain) == 1 else None
    if kind in (_Kind.LETTER, _Kind.UNSPACED):
        return ("a" if kind is _Kind.LETTER else "一"), ord(plain)
    return (WORD_END if kind is _Kind.OTHER and plain not in _MARKS else plain), 0


def is_plain(lines: str) -> bool:
    """A quick test that each line is already its folded words, one space apart."""
    if not lines.isascii() or lines.encode().translate(None, b"abcdefghijklmnopqrstuvwxyz' \n"):
        return False
    edges = f" {lines} ".replace("\n", " ").replace("'", " ")
    return "  " not in edges


def is_number(word: str) -> bool:
    """Whether a folded word is a digit string. Those start with a sign, point or digit."""
    return "-" <= word[0] <= "9"


def _normalized(text: str) -> str:
    return unicodedata.normalize("NFKC", _REPLACED.sub(lambda mark: _REPLACEMENTS[mark[0]], text)).lower()


@functools.cache
def _kind(character: str) -> _Kind:
    category = unicodedata.category(character)
    if category == "Nd":
        return _Kind.DIGIT
    if category[0] in "LMN" or category == "Cs":  # a surrogate stands for a raw byte of a byte-level token
        return _Kind.UNSPACED if UNSPACED_CHARACTER.match(character) else _Kind.LETTER
    if category == "Cf" and character != "\u200b":  # joiners and soft hyphens; the zero-width space separates
        return _Kind.INVISIBLE
    return _Kind.OTHER
