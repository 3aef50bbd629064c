"""Finding a typed phrase in CTC log-probabilities, under any split of its letters into tokens."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, hot, kernel
from afterword.errors import InputError, some
from afterword.fusion.phrase_forms import forms_of
from afterword.fusion.spelling import Alphabet, code_points, label_texts
from afterword.records import Spot
from afterword.search.frames import as_log_probs
from afterword.text.folding import fold_lines
from afterword.text.scripts import APOSTROPHES, UNSPACED_CHARACTER

MAX_LETTERS = 60
PAUSE_SECONDS = 0.3  # of blanks, which part two words as a space does

_ARC = np.dtype([("source", "<i8"), ("target", "<i8"), ("token", "<i8")])
# A path's log-probability less the greedy path's, and the frames of its first and last letters.
_PATH = np.dtype([("score", "<f8"), ("first", "<i8"), ("last", "<i8")])
_OUTSIDE, _WORD_START = 0, 1  # places. The one after n letters is n + 1


class _Spelling(NamedTuple):
    letters: str
    arcs: Records


class PhraseSearch:
    """A spot's score is the probability of the phrase over that of the greedy text, as a mean per letter."""

    def __init__(self, labels: Sequence[str], blank: int, frame_seconds: float, spellings: Sequence[str]):
        self._blank, self._frame_seconds, self._width = blank, frame_seconds, len(labels)
        texts = label_texts(labels, blank)
        letters = [_letters(line) for line in fold_lines([text.replace("\n", " ") for text in texts])]
        self._opens_word = np.array(
            [bool(text) and not text[0].isalnum() and text[0] not in APOSTROPHES + "'" for text in texts]
        )
        alphabet = Alphabet(code_points("".join(letters) + "'"))
        forms, lost = forms_of(list(spellings), (), alphabet)
        if lost:
            raise InputError(f"the model cannot write {some(lost)}. Spell it as it sounds, in its letters")
        self._spellings = []
        for form in dict.fromkeys(map(_letters, forms.take(np.flatnonzero(forms.spellable)))):
            if len(form) > MAX_LETTERS:
                raise InputError(f"the phrase has {len(form)} letters; the limit is {MAX_LETTERS}")
            tokens = (token for token, text in enumerate(texts) if text and letters[token] in form)
            arcs = [arc for t in tokens for arc in _arcs(form, t, letters[t], self._opens_word[t])]
            self._spellings.append(_Spelling(form, np.array(arcs, _ARC)))

    @property
    def letters(self) -> int:
        """How many the longest spelling has."""
        return max(len(each.letters) for each in self._spellings)

    def spots(self, log_probs: Any, least: float) -> list[Spot]:
        """Return the best of those that overlap, in order. Both ends of the audio count as pauses."""
        frames = as_log_probs(log_probs, self._width)
        frames -= frames.max(1, keepdims=True)
        now = np.arange(len(frames) + 1)
        heard = np.maximum.accumulate(np.where(np.append(False, frames[:, self._blank] < 0), now, -np.inf))
        paused = now - heard >= PAUSE_SECONDS / self._frame_seconds
        parting = np.append(frames[:, self._opens_word].max(1, initial=-np.inf), 0)
        found: list[Spot] = []
        for letters, arcs in self._spellings:
            opening = paused | bool(UNSPACED_CHARACTER.match(letters[0]))
            ends = np.zeros(len(now), _PATH)
            paths = np.zeros((2, len(arcs) + len(letters) + 2), _PATH)
            paths["score"] = ends["score"] = -np.inf
            _best_paths(frames, self._blank, arcs, opening, paths, ends)
            closing = np.where(paused | bool(UNSPACED_CHARACTER.match(letters[-1])), 0, parting)
            scores = np.exp((ends["score"] + closing) / len(letters))
            kept = np.flatnonzero(scores >= max(least, 1e-6))
            times = ends["first"][kept] * self._frame_seconds, (ends["last"][kept] + 1) * self._frame_seconds
            found += map(Spot, *(each.tolist() for each in (*times, scores[kept])))
        return best_apart(found)


def best_apart(spots: Sequence[Spot]) -> list[Spot]:
    """Drop each spot that overlaps a better one, and put the rest in order."""
    kept: list[Spot] = []
    for spot in sorted(spots, key=lambda each: -each.score):
        if all(spot.start >= other.end or spot.end <= other.start for other in kept):
            kept.append(spot)
    return sorted(kept)


def _letters(folded: str) -> str:
    """Spaces and apostrophes cannot be heard, so "smart mirror" is also "smartmirror"."""
    return "".join(folded.split()).replace("'", "")


def _arcs(form: str, token: int, letters: str, opens_word: bool) -> list[tuple[int, int, int]]:
    starts = [i for i in range(len(form)) if form.startswith(letters, i)]
    arcs = [(_WORD_START + i, _WORD_START + i + len(letters), token) for i in starts]
    return arcs + [(_OUTSIDE, _WORD_START + len(letters), token)] * bool(opens_word and starts[0] == 0)


@kernel("the phrase spotter")
def _best_paths(
    frames: NDArray[np.float32],
    blank: int,
    arcs: Records,
    opening: NDArray[np.bool_],
    paths: Records,
    ends: Records,
) -> None:
    """Fill `ends[t]` with the best path that has spelled the phrase before frame t.

    A row of `paths` has those that are in each arc's token, then those that wait in blanks at each place.
    """
    waiting, places = len(arcs), paths.shape[1] - len(arcs)
    for t in range(len(frames)):
        old, new = paths[t % 2], paths[1 - t % 2]
        old[waiting + _OUTSIDE].score = 0
        if opening[t]:
            old[waiting + _WORD_START].score = 0
        for place in range(places):
            _copy(new, waiting + place, old, waiting + place)
        for a in range(len(arcs)):
            _keep_better(new, waiting + arcs[a].target, old, a)
            _copy(new, a, old, waiting + arcs[a].source)
            for b in range(len(arcs)):
                if arcs[b].target == arcs[a].source and arcs[b].token != arcs[a].token:
                    _keep_better(new, a, old, b)
            if arcs[a].source <= _WORD_START:
                new[a].first = t
            _keep_better(new, a, old, a)
            new[a].score += frames[t, arcs[a].token]
            new[a].last = t
            if arcs[a].target == places - 1:
                _keep_better(ends, t + 1, new, a)
        for place in range(places):
            new[waiting + place].score += frames[t, blank]
        _keep_better(ends, t + 1, new, waiting + places - 1)


@hot
def _keep_better(paths: Records, i: int, others: Records, j: int) -> None:
    if others[j].score > paths[i].score:
        _copy(paths, i, others, j)


@hot
def _copy(paths: Records, i: int, others: Records, j: int) -> None:
    paths[i].score, paths[i].first, paths[i].last = others[j].score, others[j].first, others[j].last
