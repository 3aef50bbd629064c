"""Utterances as a model is to write them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from afterword.errors import some
from afterword.records import Utterance
from afterword.text.prose import Style, without_tags
from afterword.training.spelling import Speller
from afterword.training.styling import dressed, lacks_style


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
    examples, unspellable, long = [], [], []
    for utterance, styled, plain, language in zip(utterances, texts, given, languages, strict=True):
        if (tokens := speller.tokens(text := speller.writable(styled, language))) is None:
            tokens = speller.tokens(text := speller.writable(plain, language))
        if tokens is None:
            unspellable.append(
                (utterance.id, [word for word in text.split() if speller.tokens(word) is None])
            )
        elif not speller.fits(tokens):
            long.append(utterance.id)
        else:
            examples.append(Example(utterance, text, tokens, language))
    warnings = []
    if unspellable:
        words = [word for word, _ in Counter(w for _, own in unspellable for w in own).most_common()]
        ids = some([name for name, _ in unspellable], 3)
        warnings.append(f"Left out of training, as the model cannot write {some(words)}: {ids}.")
    if long:
        warnings.append(f"Left out of training for having more tokens than the model takes: {some(long, 3)}.")
    return examples, warnings


def _in_style(
    utterances: Sequence[Utterance],
    texts: list[str],
    languages: Sequence[str | None],
    transcribe: Callable[[Sequence[Utterance]], list[str]],
) -> list[str]:
    """Sources may be mixed, so those in one case and without a stop are judged apart from the rest."""
    styles = list(map(Style.of, texts))
    plain = {i for i, style in enumerate(styles) if (style.upper or style.lower) and not style.punctuated}
    shouted = {i for i in plain if styles[i].upper}
    result = list(texts)
    for rows in map(sorted, (shouted, plain - shouted, set(range(len(texts))) - plain)):
        if rows and lacks_style(given := Style.of(" ".join(texts[i] for i in rows))):
            own = transcribe([utterances[i] for i in rows])
            usual = Style.of(" ".join(own))
            for i, text in zip(rows, own, strict=True):
                result[i] = dressed(texts[i], text, given, usual, languages[i])
    return result
