"""Giving bare references a model's own capitals and punctuation, so that training does not take them away."""

import re
from collections.abc import Sequence

from afterword.grouping import rows_by
from afterword.metrics.alignment import unit_alignment
from afterword.text.prose import Style, as_prose, ends_sentence, final_stop

_NOT_LETTERS = re.compile(r"[\W_]+")
_FEWEST_WORDS = 4  # in a text whose one case shows a habit; "MRI" does not


def style_of(text: str) -> Style:
    """An acronym does not make Chinese upper case."""
    style, cased = Style.of(text), sum(each.isupper() or each.islower() for each in text)
    return style if 2 * cased > sum(map(str.isalpha, text)) else style._replace(upper=False, lower=False)


def sources_among(texts: Sequence[str]) -> list[list[int]]:
    """Sets may be mixed, so texts in one case and without a stop are judged apart from the rest."""
    styles = list(map(style_of, texts))
    habits = {
        style
        for style, text in zip(styles, texts, strict=True)
        if (style.upper or style.lower) and not style.punctuated and len(text.split()) >= _FEWEST_WORDS
    }
    return list(rows_by(style if style in habits else None for style in styles).values())


def lacks_style(references: Style) -> bool:
    return references.upper or references.lower or not references.punctuated


def dressed(reference: str, own: str, given: Style, usual: Style, language: str | None) -> str:
    """`own` is the model's transcript of the audio, `usual` its style, and `given` the references'."""
    recase = (given.upper or given.lower) and not usual.upper
    punctuate = usual.punctuated and not given.punctuated
    words, theirs = (reference.lower() if recase else reference).split(), own.split()
    matched = {
        i: j for kind, i, j in unit_alignment(_keys(words), _keys(theirs)).columns() if kind == "equal"
    }
    if recase and not usual.lower and words:
        words = as_prose(" ".join(words) + " .", language).split()[:-1]  # the first capital, and "I"
    for i, j in matched.items():
        word, stop, model_word = _body(words[i]), final_stop(words[i]), _body(theirs[j])
        opens_sentence = not j or ends_sentence(theirs[j - 1])
        if (
            recase
            and model_word.lower() == word.lower()
            and (model_word[1:] != word[1:] or not opens_sentence)
        ):
            word = (
                model_word
                if i
                else model_word[:1].upper() * (not usual.lower) + model_word[not usual.lower :]
            )
        # A stop is the model's view of two words, so it must have heard both.
        if punctuate and not stop and matched.get(i + 1, len(theirs) if i + 1 == len(words) else -1) == j + 1:
            stop = final_stop(theirs[j])
        words[i] = word + stop
    for i in range(1, len(words)) if recase and not usual.lower else ():
        if ends_sentence(words[i - 1]):
            words[i] = words[i][:1].upper() + words[i][1:]
    text = " ".join(words)
    return text + as_prose(text, language)[len(text) :] if punctuate else text


def _keys(words: list[str]) -> list[str]:
    return [_NOT_LETTERS.sub("", word.lower()) for word in words]


def _body(word: str) -> str:
    return word[: len(word) - len(final_stop(word))]
