"""The true texts of some lists, for tuning on them and for judging a second pass."""

from collections.abc import Sequence
from pathlib import Path

from afterword.errors import InputError, some
from afterword.formats.scored.entries import Entry, Layout, Transcripts
from afterword.formats.scored.joining import join
from afterword.formats.scored.reading import read_references
from afterword.metrics.counts import ErrorCounter
from afterword.records import Transcript
from afterword.scoring.aligner import System
from afterword.scoring.comparison import Comparison, compare_scores
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import References
from afterword.scoring.results import Score
from afterword.scoring.scorer import Scorer
from afterword.text.markup import first_choices


class Truth:
    """References without a list are left out, so one file can serve both a tuning set and a test set."""

    def __init__(
        self,
        path: Path,
        lists: Sequence[Transcript],
        source: Path,
        options: ScoringOptions,
        columns: Sequence[str] | None,
    ) -> None:
        entries = [
            Entry(u.id, "", None, str(u.audio) if u.audio else None, u.start, u.end)
            for u in (each.utterance for each in lists)
        ]
        theirs = Transcripts(source, Layout.IDS, entries, by_audio=all(each.recording for each in entries))
        ours = read_references(path, columns, theirs)
        ids, groups, (joined,) = join(ours, [theirs])
        places = {group[0].id: u for u, group in enumerate(joined.groups) if len(group) == 1}
        if lacking := [each.id for each in entries if each.id not in places]:
            raise InputError(f"has no reference of its own for the lists {some(lacking)}", path)
        rows = [places[each.id] for each in entries]
        references = References.of_groups([ids[u] for u in rows], [groups[u] for u in rows], ours, options)
        self._scorer, self._options = Scorer(references, options), options
        self.speakers, self.unused = set(references.speakers or ()) - {None}, len(ids) - len(rows)

    def errors(self) -> ErrorCounter:
        return ErrorCounter(self._scorer.texts, self._scorer.tokenizer)

    def compare(self, before: Sequence[Transcript], after: Sequence[Transcript]) -> Comparison[Score]:
        """The first pass's oracle is that of its lists, or of its whole lattices."""
        tokenizer, offered = self._scorer.tokenizer, []
        for each, said in zip(before, self._scorer.texts, strict=True):
            texts = [one.text for one in each.nbest]
            if each.lattice:
                plain = " ".join(first_choices(said.split()))
                texts.append(each.lattice.oracle(plain, tokenizer.normalizer, unit=tokenizer.unit).text)
            offered.append([Entry(each.id, each.text, nbest=texts)])
        systems = (
            System([each.text for each in before], "first pass", offered),
            System([each.text for each in after], "rescored"),
        )
        return compare_scores(list(map(self._scorer.score, systems)), self._options.gain)
