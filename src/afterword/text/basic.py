"""The steps that are safe in any language."""

import functools
import re
import string
import unicodedata
from collections.abc import Callable, Sequence

import regex

from afterword.text.scripts import APOSTROPHES
from afterword.text.steps import TextStep

_TAG = regex.compile(r"</?\p{L}[\w-]*/?>|\[\p{L}[\w-]*\]")

_PLAIN = (string.ascii_letters + string.digits + " \n").encode()
_SYMBOL = regex.compile(r"[\p{Sc}\p{Sm}%&°]")
_PUNCTUATION = regex.compile(r"[^\p{L}\p{M}\p{N}\p{Sc}\p{Sm}%&°\s]")
_COMBINING = regex.compile(r"\p{M}")
# Punctuation that stays. Each pattern ends on the mark, and {combining} stands for combining characters.
_PARTS_OF_WORDS = (
    r"(?:[^\W\d_]|[{combining}])'(?=[^\W\d_])",  # don't
    r"\d[.,:/](?=\d)",  # 3.5, 1,000, 10:30, 120/80
    r"(?<![\w{combining}.-])(?:-(?=\.?\d)|\.(?=\d))",  # -5, .5
    r"(?<![\w{combining}.-])-\.(?=\d)",  # -.5
)
_RAISED_DIGIT = regex.compile(r"(?<=\d)(?=\p{No})")  # 10² is not 102, nor 1½ eleven halves
_INVISIBLE = regex.compile(r"(?!\u200b)\p{Cf}|™")
_ONE_APOSTROPHE = str.maketrans({"−": "-"} | dict.fromkeys(APOSTROPHES, "'"))


def on_non_ascii(function: Callable[[str], str], text: str) -> str:
    """Apply a slow function to those lines only that can need it."""
    if text.isascii():
        return text
    lines = text.split("\n")
    changed = iter(function("\n".join([line for line in lines if not line.isascii()])).split("\n"))
    return "\n".join([line if line.isascii() else next(changed) for line in lines])


def compose(text: str) -> str:
    return on_non_ascii(functools.partial(unicodedata.normalize, "NFC"), text)


def drop_tags(text: str) -> str:
    return _TAG.sub(" ", text) if "<" in text or "[" in text else text


def unify_characters(text: str) -> str:
    """Give look-alikes one form: apostrophes, ligatures, full-width letters."""
    text = _INVISIBLE.sub("", _RAISED_DIGIT.sub(" ", text).translate(_ONE_APOSTROPHE))
    return unicodedata.normalize("NFKC", text).lower()


def drop_punctuation(text: str) -> str:
    return drop_marks(on_non_ascii(unify_characters, text))


def drop_marks(text: str, also_keep: Sequence[str] = ()) -> str:
    """Turn punctuation into spaces and symbols into words. `also_keep` adds to `_PARTS_OF_WORDS`."""
    # Searching for the few marks that occur is far quicker than searching for whole Unicode categories.
    unusual = text.encode(errors="surrogatepass").translate(None, _PLAIN).decode(errors="surrogatepass")
    present = "".join(sorted(set(unusual)))
    if marks := re.escape("".join(_PUNCTUATION.findall(present))):
        combining = "\u0301" + "".join(_COMBINING.findall(present))
        unless = "".join(
            f"(?<!{kept.format(combining=combining)})" for kept in (*_PARTS_OF_WORDS, *also_keep)
        )
        text = re.sub(f"[{marks}]{unless}", " ", text)
    for symbol in _SYMBOL.findall(present):
        text = text.replace(symbol, f" {symbol} ")
    return text


UNICODE = TextStep("unicode", compose)
CASE = TextStep("case", str.lower)
TAGS = TextStep("tags", drop_tags)
PUNCTUATION = TextStep("punctuation", drop_punctuation)
