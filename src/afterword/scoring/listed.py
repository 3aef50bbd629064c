"""Scores on the words that matter most: keywords, and entities by type."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.metrics.corpus import Alignments
from afterword.metrics.keywords import KeywordCounts, Keywords, count_keywords, unharmed
from afterword.metrics.origins import Origins
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import References
from afterword.scoring.results import KeywordScore, Recall
from afterword.text.markup import first_choices
from afterword.text.normalizers import Tokenizer


class Lists:
    """The phrases to look for in each utterance. `shared_only` leaves out the utterances' own."""

    def __init__(
        self, references: References, options: ScoringOptions, tokenizer: Tokenizer, shared_only: bool
    ):
        own = () if shared_only else references.keywords or ()
        groups = () if shared_only else references.groups or ()
        typed = {
            u: [pair for entry in group for pair in (entry.entities or {}).items()]
            for u, group in enumerate(groups)
            if len(group) != 1 or group[0].entities
        }
        lists = [
            options.keywords,
            *options.entities.values(),
            *own,
            *(p for each in typed.values() for _, p in each),
        ]
        texts = list({text for each in lists for text in each or ()})
        words = dict(zip(texts, map(first_choices, tokenizer(texts)), strict=True))

        def compiled(phrases: Sequence[str] | None) -> Keywords:
            return Keywords([words[text] for text in phrases or ()])

        self._wanted = bool(options.keywords or any(own))
        self._shared, self._own = compiled(options.keywords), list(map(compiled, own)) if any(own) else []
        self._shared_types = [(kind, compiled(phrases)) for kind, phrases in options.entities.items()]
        self._own_types = {u: [(kind, compiled(p)) for kind, p in each] for u, each in typed.items() if each}

    def keyword_counts(self, alignments: Alignments) -> NDArray[np.int64] | None:
        """Return [utterances, the fields of KeywordCounts]."""
        if not self._wanted:
            return None
        counts = [
            count_keywords([self._shared, *self._own[u : u + 1]], each) for u, each in enumerate(alignments)
        ]
        return np.array(counts, np.int64)

    def recall_by_type(self, alignments: Alignments, tagged: Origins | None) -> Mapping[str, Recall]:
        """Count listed entities, and those that the references tag word by word."""
        found: Counter[str] = Counter()
        total: Counter[str] = Counter()
        for u in range(len(alignments)) if self._shared_types or tagged else self._own_types:
            alignment = alignments[u]
            places: dict[tuple[object, str], Sequence[int]] = {
                (span, kind): span
                for kind, phrases in (*self._shared_types, *self._own_types.get(u, ()))
                for span in phrases.spans(alignment.reference)
            }
            if tagged and tagged.spans[u]:
                for i, source in enumerate(tagged.of(u, alignment.reference).tolist()):
                    for entity in tagged.spans[u][source].entities:
                        places[entity] = [*places.get(entity, ()), i]
            kinds = [kind for _, kind in places]
            total.update(kinds)
            found.update(itertools.compress(kinds, unharmed(places.values(), alignment)))
        return {kind: Recall(found[kind] / count, found[kind], count) for kind, count in total.most_common()}


def keyword_score(counts: NDArray[np.int64], errors: int, words: int) -> KeywordScore:
    def rate(top: int, bottom: int) -> float | None:
        return top / bottom if bottom else None

    total = KeywordCounts(*counts.sum(0).tolist())
    listed_errors = total.substitutions + total.deletions + total.insertions
    return KeywordScore(
        b_wer=rate(listed_errors, total.words),
        u_wer=rate(errors - listed_errors, words - total.words),
        precision=rate(total.found, total.in_hypothesis),
        recall=rate(total.found, total.in_reference),
        f1=rate(2 * total.found, total.in_hypothesis + total.in_reference),
        errors=listed_errors,
        substitutions=total.substitutions,
        deletions=total.deletions,
        insertions=total.insertions,
        reference_words=total.words,
    )
