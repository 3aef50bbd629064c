"""A text as a model's own tokens, checked by spelling them out again."""

import unicodedata
from collections.abc import Iterable, Sequence

from afterword.fusion.spelling import UNSPELLABLE, Alphabet, code_points, label_texts
from afterword.models.ctc import CTCModel
from afterword.models.families import Model
from afterword.text.english.aloud import read_aloud
from afterword.text.normalizers import is_english

_APOSTROPHES = str.maketrans("’‘ʼ", "'''")
_SEPARATORS = "-‐‑–—/"
_SPOKEN_SIGNS = "%‰&#@§"  # Unicode files them under punctuation


class Speller:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._texts = label_texts(model.labels, model.blank if isinstance(model, CTCModel) else model.end)
        self._labels = {text: token for token, text in enumerate(self._texts)}
        self._alphabet = Alphabet(code_points("".join(self._texts)))
        self._characters = frozenset("".join(self._texts))
        self._writes_bytes = "\udc80" in self._characters
        self._has_upper, self._has_lower = (
            any(map(is_, self._characters)) for is_ in (str.isupper, str.islower)
        )

    @property
    def can_style(self) -> bool:
        """Whether it has both cases, or punctuation."""
        return (self._has_upper and self._has_lower) or not self._characters.isdisjoint(".,。")

    def fits(self, tokens: Sequence[int]) -> bool:
        """Whether the decoder has room for them."""
        model = self._model
        return isinstance(model, CTCModel) or bool(model.transduction) or len(tokens) <= model.most_tokens("")

    def writable(self, text: str, language: str | None) -> str:
        """Return the nearest text that the model can write, or else one that `tokens` refuses."""
        text = " ".join(unicodedata.normalize("NFC", text).split())
        if self.tokens(self._cased(text)) is not None:
            return self._cased(text)
        text = text.translate(_APOSTROPHES)
        if "1" not in self._characters and (is_english(language) or (language is None and text.isascii())):
            text = read_aloud(text.replace("&", " and "))
        words = self._cased(text).split()
        return " ".join(" ".join(map(self._writable_word, words)).split())

    def tokens(self, text: str) -> list[int] | None:
        """Return None if the model has no tokens for it."""
        if not (self._writes_bytes or self._characters.issuperset(text.replace(" ", ""))):
            return None  # a tokenizer without an unknown token would fail
        if not text.strip():
            return []
        if self._spelled(tokens := self._model.tokens_of(text)).split() == text.split():
            return tokens
        # Parakeet's tokenizer drops the space before a figure, and adds one after it.
        words = [self._word(" " + word) for word in text.split()]
        words[0] = words[0] or self._word(text.split()[0])
        return None if None in words else [token for word in words for token in word or ()]

    def _word(self, spaced: str) -> list[int] | None:
        if self._spelled(tokens := self._model.tokens_of(spaced.strip())) == spaced:
            return tokens
        tokens = []
        while spaced:  # by the longest labels
            if not (size := next((n for n in range(len(spaced), 0, -1) if spaced[:n] in self._labels), 0)):
                return None
            tokens, spaced = [*tokens, self._labels[spaced[:size]]], spaced[size:]
        return tokens

    def _spelled(self, tokens: Iterable[int]) -> str:
        text = "".join(self._texts[token] or "\0" if token < len(self._texts) else "\0" for token in tokens)
        return text.encode(errors="surrogateescape").decode(errors="replace")

    def _cased(self, text: str) -> str:
        return (
            text if self._has_upper == self._has_lower else text.upper() if self._has_upper else text.lower()
        )

    def _writable_word(self, word: str) -> str:
        if self.tokens(word) is not None:
            return word
        return "".join(self._writable_character(word, i) for i in range(len(word)))

    def _writable_character(self, word: str, i: int) -> str:
        if (character := word[i]) in self._characters:
            return character
        if not unicodedata.category(character).startswith("P") or character in _SPOKEN_SIGNS:
            return character if (respelled := self._alphabet[ord(character)]) == UNSPELLABLE else respelled
        if i and word[i - 1].isdigit() and word[i + 1 : i + 2].isdigit():  # 2.5 must not become 25
            return character
        return " " if character in _SEPARATORS else ""
