"""Utterances as a model is to write them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from afterword.errors import some
from afterword.records import Utterance
from afterword.text.prose import without_tags
from afterword.training.spelling import Speller
from afterword.training.styling import dressed, lacks_style, sources_among, style_of


class Example(NamedTuple):
    utterance: Utterance
    text: str
    tokens: list[int]
    language: str | None


def examples_of(
    utterances: Sequence[Utterance],
    languages: Sequence[str | None],
    speller: Speller,
    transcribe: Callable[[Sequence[Utterance]], list[str]] | None,
) -> tuple[list[Example], list[str]]:
    """Also return warnings. With `transcribe`, bare references get the model's capitals and punctuation."""
    texts = given = [without_tags(each.text or "") for each in utterances]
    if transcribe and speller.can_style:
        texts = _in_style(utterances, texts, languages, transcribe)
    examples, unspellable, long, blank = [], [], [], []
    for utterance, styled, plain, language in zip(utterances, texts, given, languages, strict=True):
        if (tokens := speller.tokens(text := speller.writable(styled, language))) is None:
            tokens = speller.tokens(text := speller.writable(plain, language))
        if tokens is None:
            unspellable.append(
                (utterance.id, [word for word in text.split() if speller.tokens(word) is None])
            )
        elif not tokens:  # seldom silence, and more often speech that nobody wrote down
            blank.append(utterance.id)
        elif not speller.fits(tokens):
            long.append(utterance.id)
        else:
            examples.append(Example(utterance, text, tokens, language))
    warnings = []
    if unspellable:
        words = [word for word, _ in Counter(w for _, own in unspellable for w in own).most_common()]
        ids = some([name for name, _ in unspellable], 3)
        warnings.append(f"Left out of training, as the model cannot write {some(words)}: {ids}.")
    if blank:
        warnings.append(f"Left out of training for having no words: {some(blank, 3)}.")
    if long:
        warnings.append(f"Left out of training for having more tokens than the model takes: {some(long, 3)}.")
    return examples, warnings


def _in_style(
    utterances: Sequence[Utterance],
    texts: list[str],
    languages: Sequence[str | None],
    transcribe: Callable[[Sequence[Utterance]], list[str]],
) -> list[str]:
    result = list(texts)
    for rows in sources_among(texts):
        if lacks_style(given := style_of(" ".join(texts[i] for i in rows))):
            own = transcribe([utterances[i] for i in rows])
            usual = style_of(" ".join(own))
            for i, text in zip(rows, own, strict=True):
                result[i] = dressed(texts[i], text, given, usual, languages[i])
    return result
