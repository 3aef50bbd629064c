"""Finding labelled sentences in the text that the LM learns from, where they would flatter it."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.lm.corpus import Corpus
from afterword.lm.units import NUMBER, units_of
from afterword.lm.vocabulary import END, START
from afterword.text.english.number_words import NUMBER_WORDS

_SHORTEST_INSIDE = 6  # words; shorter sentences turn up inside other ones by chance
_SHORTEST_WHOLE = 3  # "thank you" is in any text
_RUN = 12  # so many words in a row are a leak, whatever stands around them


def found_in(corpus: Corpus, texts: Sequence[str]) -> list[bool]:
    """Say of each text whether it, one of its sentences, or a long run of its words stands in the corpus."""
    ids = {word: i for i, word in enumerate(corpus.words)}
    numbers = [ids.setdefault(word, len(ids)) for word in (NUMBER, *NUMBER_WORDS)]
    split = (
        [unit for token in text.split() for unit in units_of(token, corpus.unit, True)] for text in texts
    )
    coded = [np.array([ids.setdefault(unit, len(ids)) for unit in units], np.int32) for units in split]
    is_number = np.zeros(len(ids), np.bool_)
    is_number[numbers] = True

    def without_quantities(tokens: NDArray[np.int32]) -> NDArray[np.int32]:
        """Drop numbers and the word after: notes say "500 mg" for "five hundred milligrams"."""
        dropped = is_number[tokens]
        dropped[1:] |= dropped[:-1] & (tokens[1:] > END)
        return tokens[~dropped]

    tokens = corpus.tokens()
    hits = _found(tokens, coded)
    hits |= _found(without_quantities(tokens), [without_quantities(units) for units in coded])
    return [i in hits for i in range(len(texts))]


def _found(tokens: NDArray[np.int32], texts: list[NDArray[np.int32]]) -> set[int]:
    inside: dict[int, list[list[int]]] = defaultdict(list)
    whole: dict[int, list[list[int]]] = defaultdict(list)
    for i, units in enumerate(text.tolist() for text in texts):
        words = [unit for unit in units if unit != END]
        sentences = [list(run) for ends, run in itertools.groupby(units, END.__eq__) if not ends]
        inside[i] += [run for run in (words, *sentences) if len(run) >= _SHORTEST_INSIDE]
        inside[i] += [words[k : k + _RUN] for k in range(0, len(words) - _RUN + 1, _RUN // 2)]
        if _SHORTEST_WHOLE <= len(words) < _SHORTEST_INSIDE:
            whole[i].append([START, *units[: len(units) - (units[-1] == END)], END])
    return _search(tokens[tokens > END], inside) | _search(tokens, whole)


def _search(tokens: NDArray[np.int32], wanted: dict[int, list[list[int]]]) -> set[int]:
    """Return the keys that have a run in `tokens`. Each run is looked for where its rarest word stands."""
    runs = [(key, run) for key, runs in wanted.items() for run in runs]
    if not runs:
        return set()
    frequency = np.bincount(tokens, minlength=max(max(run) for _, run in runs) + 1)
    anchors = [int(np.argmin(frequency[run])) for _, run in runs]
    is_anchor = np.zeros(len(frequency), np.bool_)
    is_anchor[[run[anchor] for (_, run), anchor in zip(runs, anchors, strict=True)]] = True
    places = np.flatnonzero(is_anchor[tokens])
    places = places[np.argsort(tokens[places], kind="stable")]
    ends = np.cumsum(frequency * is_anchor)
    hits = set()
    for (key, run), anchor in zip(runs, anchors, strict=True):
        starts = places[ends[run[anchor]] - frequency[run[anchor]] : ends[run[anchor]]] - anchor
        starts = starts[(starts >= 0) & (starts + len(run) <= len(tokens))]
        for offset, word in enumerate(run):
            if not len(starts := starts[tokens[starts + offset] == word]):
                break
        else:
            hits.add(key)
    return hits
