"""A test set: its references, and what each system made of it."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from afterword.batch.outcomes import Outcome
from afterword.errors import InputError
from afterword.evaluation.results import ConditionResult, Contamination, SetResult
from afterword.formats.manifest import check_audio, find_columns
from afterword.formats.streamed import StreamedManifest
from afterword.formats.tables import column_key
from afterword.lm.corpus import Corpus
from afterword.lm.leaks import found_in
from afterword.records import Condition, Transcript, Utterance
from afterword.scoring.aligner import System
from afterword.scoring.comparison import compare_scores
from afterword.scoring.options import ScoringOptions
from afterword.scoring.results import rate
from afterword.scoring.scorer import Scorer

CLEAN = "clean"

_SEEN_COLUMN = "training text"


@dataclass
class Heard:
    """One system on one set, under one condition."""

    texts: list[str] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)  # by row
    seconds: float = 0.0
    computing: float = 0.0
    hardware: set[str] = field(default_factory=set)

    def noting(self, outcomes: Iterable[Outcome]) -> Iterator[Transcript]:
        """Pass on the transcripts of the audio that could be read."""
        for transcript, seconds, computing, hardware, _ in outcomes:
            self.texts.append(transcript.text)
            if transcript.error:
                self.errors[len(self.texts) - 1] = transcript.error
                continue
            self.seconds, self.computing = self.seconds + seconds, self.computing + computing
            self.hardware.add(hardware)
            yield transcript


class LabelledSet:
    """It holds the references and the columns to group by. The rest is read again for each system."""

    def __init__(self, path: Path, name: str, scoring: ScoringOptions, columns: Sequence[str] | None) -> None:
        self.path, self.name = path, name
        self.utterances = StreamedManifest(path, ("text",), columns)
        wanted = set(map(column_key, scoring.by))
        self.rows = [_with_columns(each, wanted) for each in self.utterances]
        check_audio(self.rows, path)
        held = {column_key(key) for key in {key for row in self.rows for key in row.columns}}
        held |= {own for own in ("speaker", "language") if any(getattr(row, own) for row in self.rows)}
        held |= {"id", "recording", *["speaker"] * bool(scoring.speaker_pattern)}
        self.scoring = replace(scoring, by=[column for column in scoring.by if column_key(column) in held])
        self.contamination: Contamination | None = None
        self.heard: dict[str, dict[str, Heard]] = collections.defaultdict(dict)  # by condition and system

    def check(self) -> None:
        self._scorer(self.rows, self.scoring)

    def look_for_leaks(self, corpus: Corpus) -> None:
        """The utterances that were seen become a group of their own."""
        found = found_in(corpus, [row.text or "" for row in self.rows])
        ids = tuple(row.id for row, seen in zip(self.rows, found, strict=True) if seen)
        self.contamination = Contamination(len(ids), len(ids) / len(found), ids)
        if ids and not all(found):
            self.scoring = replace(self.scoring, by=[*self.scoring.by, _SEEN_COLUMN])
            self.rows = [
                replace(row, columns={**row.columns, _SEEN_COLUMN: "seen" if seen else "not seen"})
                for row, seen in zip(self.rows, found, strict=True)
            ]

    @property
    def runs(self) -> list[Heard]:
        return [run for systems in self.heard.values() for run in systems.values()]

    @property
    def failures(self) -> dict[int, str]:
        return {row: error for run in self.runs for row, error in run.errors.items()}

    def result(self, conditions: Mapping[str, Condition]) -> SetResult:
        """Audio that any system could not read is left out for all, so that they stay paired."""
        failed = self.failures
        kept = [i for i in range(len(self.rows)) if i not in failed]
        if not kept:
            raise InputError(f"none of its audio could be read, such as {failed[0]}", self.path)
        rows = [self.rows[i] for i in kept]

        def systems(condition: str) -> Iterator[System]:
            return (System([run.texts[i] for i in kept], name) for name, run in self.heard[condition].items())

        clean = compare_scores(
            list(map(self._scorer(rows, self.scoring).score, systems(CLEAN))), self.scoring.gain
        )
        degraded, plain = [], conditions and self._scorer(rows, replace(self.scoring, by=(), ladder=False))
        for name, condition in conditions.items():
            assert plain
            scores = [replace(plain.score(each), aligned=None, basis=None) for each in systems(name)]
            compared = compare_scores(scores, self.scoring.gain)
            degraded.append(ConditionResult(compared.systems, compared.pairs, name, *condition))
        runs = self.heard[CLEAN]
        return SetResult(
            clean.systems,
            clean.pairs,
            self.name,
            str(self.path),
            max(run.seconds for run in runs.values()),
            {name: rate(run.seconds, run.computing) for name, run in runs.items()},
            tuple(degraded),
            self.contamination,
            len(failed),
        )

    def _scorer(self, rows: Sequence[Utterance], scoring: ScoringOptions) -> Scorer:
        return Scorer.of_utterances(rows, scoring, self.path)


def _with_columns(utterance: Utterance, wanted: set[str]) -> Utterance:
    own = [find_columns(utterance.columns).get(name) for name in ("audio", "recording")]
    cells = {name: x for name, x in utterance.columns.items() if name in own or column_key(name) in wanted}
    return replace(utterance, phrases=(), columns=cells)
