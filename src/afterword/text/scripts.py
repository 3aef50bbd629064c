"""Facts about writing systems."""

from collections.abc import Iterable

import regex

# Scripts that put no spaces between words, as the inside of a character class. The last is the Japanese
# long-vowel mark, which Unicode files under no script.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED}]")
BEFORE_UNSPACED = regex.compile(rf"(?=[{UNSPACED}])(?=\p{{L}})")

APOSTROPHES = "’‘ʼ`´"

_SPACE_BETWEEN_UNSPACED = regex.compile(rf"(?<=[{UNSPACED}。、，！？]\p{{M}}*) (?=[{UNSPACED}])")


def split_words(text: str) -> list[str]:
    """Split at spaces, and before each letter of a script that has none."""
    return (text if text.isascii() else BEFORE_UNSPACED.sub(" ", text)).split()


def join_words(words: Iterable[str]) -> str:
    """Join with spaces, except between characters of a script that has none."""
    return _SPACE_BETWEEN_UNSPACED.sub("", " ".join(words))
