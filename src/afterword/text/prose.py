"""The case and punctuation of transcripts."""

import re
from typing import NamedTuple

from afterword.text.normalizers import is_english
from afterword.text.scripts import UNSPACED_CHARACTER

_PRONOUN = re.compile(r"(?<!\S)i(?![^\s'])")
_STOPS = re.compile(r"[.,;:!?]+(?!\S)|[。、，！？।۔،؛؟]")
_TAGS = re.compile(r"<\w+>|\[\w+\]")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?。！？])(?<!\b[DM]r\.)(?<!\bMrs\.)\s+(?=\S)|(?<=[。！？])")
_MARKS = ".,;:!?。、，！？।۔،؛؟"
_MOST_WORDS = 100  # to a mark, in text that is punctuated


def as_prose(text: str, language: str | None = None) -> str:
    """Write a sentence as neural models have read them, with a capital and a full stop. Mixed case stays."""
    text = " ".join(text.split())
    if text.isupper() or text.islower():
        text = text.lower()
        if language is None or is_english(language):
            text = _PRONOUN.sub("I", text)
        text = text[:1].upper() + text[1:]
    if text[-1:].isalnum():
        text += "。" if UNSPACED_CHARACTER.match(text[-1]) else "."
    return text


def sentences_of(text: str) -> list[str]:
    return _SENTENCE_BREAK.split(text)


def without_tags(text: str) -> str:
    """Drop the likes of [noise] and <unk>."""
    return _TAGS.sub("", text)


def final_stop(word: str) -> str:
    return word[len(word.rstrip(_MARKS)) :]


def ends_sentence(word: str) -> bool:
    return word.endswith((".", "!", "?"))


class Style(NamedTuple):
    """How a transcript is written."""

    upper: bool  # all of it
    lower: bool
    punctuated: bool

    @classmethod
    def of(cls, text: str) -> "Style":
        bare = without_tags(text)
        return cls(bare.isupper(), bare.islower(), len(_STOPS.findall(bare)) * _MOST_WORDS > bare.count(" "))

    def adopt(self, word: str, source: "Style | None" = None) -> str:
        """Write another transcript's word in this style."""
        if not self.punctuated:
            word = _STOPS.sub("", word) or word
        if self.upper:
            return word.upper()
        return word.lower() if self.lower or (source and source.upper) else word
