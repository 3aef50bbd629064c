"""What counts as the same word when scoring. Both sides get the same named steps."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

import regex

from afterword.errors import InputError
from afterword.text.scripts import APOSTROPHES, UNSPACED

_TAG = regex.compile(r"</?\p{L}[\w-]*/?>|\[\p{L}[\w-]*\]")
_SYMBOL = regex.compile(r"[\p{Sc}\p{Sm}%&°]")
_RAISED_DIGIT = regex.compile(r"(?<=\d)(?=\p{No})")  # 10² is not 102, nor 1½ eleven halves
_INVISIBLE = regex.compile(r"(?!\u200b)\p{Cf}|™")
_PUNCTUATION = regex.compile(
    r"""(?x) [^\p{L}\p{M}\p{N}\p{Sc}\p{Sm}%&°\s]
    (?<! [\p{L}\p{M}] ' (?=\p{L})          # don't
       | \d [.,:/] (?=\d)                  # 3.5, 1,000, 10:30, 120/80
       | (?<![\w.-]) (?:-(?=\.?\d) | -?\.(?=\d))   # -5, .5
    )"""
)
_UNSPACED_UNIT = regex.compile(rf"[{UNSPACED}]\p{{M}}*")
_CHARACTER = regex.compile(r"\S\p{M}*")
_ONE_APOSTROPHE = str.maketrans({"−": "-"} | dict.fromkeys(APOSTROPHES, "'"))


def _compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _drop_tags(text: str) -> str:
    return _TAG.sub(" ", text) if "<" in text or "[" in text else text


def _drop_punctuation(text: str) -> str:
    if not text.isascii():
        text = _RAISED_DIGIT.sub(" ", text)
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text.translate(_ONE_APOSTROPHE))).lower()
    return _SYMBOL.sub(r" \g<0> ", _PUNCTUATION.sub(" ", text))


NORMALIZERS: dict[str, tuple[Callable[[str], str], ...]] = {
    "none": (_compose,),
    "lower": (_compose, str.lower),
    "basic": (_compose, str.lower, _drop_tags, _drop_punctuation),
}
UNITS = ("mixed", "word", "char")


@dataclass(frozen=True)
class Tokenizer:
    """Turns texts into the units that are counted.

    `mixed` counts scripts without spaces by character and the rest by word. `char` counts no spaces.
    """

    normalizer: str = "basic"
    unit: str = "mixed"

    def __post_init__(self) -> None:
        if self.normalizer not in NORMALIZERS:
            raise InputError(
                f"there is no normalizer {self.normalizer!r}. Use one of: {', '.join(NORMALIZERS)}"
            )
        if self.unit not in UNITS:
            raise InputError(f"there is no unit {self.unit!r}. Use one of: {', '.join(UNITS)}")

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        if not texts:
            return []
        # One pass over the whole corpus is several times faster than one per text.
        joined = "\n".join([text.replace("\n", " ") for text in texts])
        for step in NORMALIZERS[self.normalizer]:
            joined = step(joined)
        if self.unit == "char":
            return [_CHARACTER.findall(line) for line in joined.split("\n")]
        if self.unit == "mixed" and not joined.isascii():
            joined = _UNSPACED_UNIT.sub(r" \g<0> ", joined)
        return [line.split() for line in joined.split("\n")]


def as_texts(texts: str | Iterable[str]) -> list[str]:
    if isinstance(texts, Mapping | AbstractSet):
        raise InputError(f"expected a list of texts in matching order, not a {type(texts).__name__}")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for i, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"expected texts, but item {i} is a {type(text).__name__}")
    return listed
