"""`combine`, for texts and for files of any format."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from afterword.combining.ballots import Said, ballots_of
from afterword.combining.joining import gather
from afterword.combining.spelling import spell
from afterword.combining.voting import Poll, estimate_weights
from afterword.errors import InputError, warn
from afterword.formats.files import PathLike, check_output, files_in
from afterword.formats.scored.reading import read_systems
from afterword.formats.scored.rewriting import UNSCORED
from afterword.formats.transcripts import save_transcripts, writer_for
from afterword.garbage import seldom_collected
from afterword.records import MAX_PROBABILITY, Hypothesis, Span, Transcript
from afterword.scoring.comparison import MAX_SYSTEMS
from afterword.scoring.options import AnyNormalizer, ScoringOptions
from afterword.text.normalizers import Tokenizer
from afterword.text.prose import Style
from afterword.text.scripts import split_words


@dataclass(frozen=True)
class Combination:
    utterances: int
    words: int
    weights: Sequence[float]  # of each system's vote
    normalizer: str
    transcripts: Sequence[Transcript] = field(repr=False)


@seldom_collected()
def combine(
    *systems: str | Hypothesis | Iterable[str | Hypothesis | Transcript],
    weights: Sequence[float] | None = None,
    normalizer: AnyNormalizer = None,
    language: str | None = None,
) -> list[Hypothesis]:
    """Each system is a list of texts, hypotheses or transcripts, in the same order."""
    _check(len(systems), weights)
    listed = [
        list(each) if isinstance(each, Iterable) and not isinstance(each, str | Hypothesis) else [each]
        for each in systems
    ]
    if len(set(map(len, listed))) > 1:
        raise InputError(f"the systems have {list(map(len, listed))} texts. Give as many of each")
    tokenizer = ScoringOptions(normalizer, language=language).tokenizer()
    return _vote([list(map(_said, each)) for each in listed], weights, tokenizer)[0]


@seldom_collected()
def combine_files(
    *hypotheses: PathLike,
    output: PathLike | None = None,
    weights: Sequence[float] | None = None,
    normalizer: AnyNormalizer = None,
    language: str | None = None,
    hyp_columns: Sequence[str] | None = None,
) -> Combination:
    """Combine files or folders. The first sets the case and punctuation, and wins ties."""
    _check(len(hypotheses), weights)
    if output:
        check_output(Path(output), files_in(hypotheses))
    sides = read_systems(list(map(Path, hypotheses)), hyp_columns)
    if wordless := [side for side in sides if side.speech_only or not side.entries]:
        raise InputError("has no words to combine", wordless[0].path)
    utterances, systems = gather(sides)
    if output:
        writer_for(Path(output), utterances)
    languages = {entry.language for side in sides for entry in side.entries}
    tokenizer = ScoringOptions(normalizer, language=language).tokenizer(languages)
    found, used = _vote(systems, weights, tokenizer)
    transcripts = list(map(Transcript, utterances, found))
    if output:
        save_transcripts(transcripts, Path(output))
    return Combination(
        len(found), sum(len(each.words) for each in found), used, tokenizer.normalizer.name, transcripts
    )


def _check(count: int, weights: Sequence[float] | None) -> None:
    if not 2 <= count <= MAX_SYSTEMS:
        raise InputError(f"combine takes 2 to {MAX_SYSTEMS} systems, each as an argument, not {count}")
    if weights is not None and (len(weights) != count or not all(0 < x < math.inf for x in weights)):
        raise InputError(f"give {count} weights, one for each system, each over 0")


def _vote(
    systems: Sequence[Sequence[Said | None]], weights: Sequence[float] | None, tokenizer: Tokenizer
) -> tuple[list[Hypothesis], Sequence[float]]:
    columns, styles = [], []
    for system in systems:
        said = _with_probabilities([each for each in system if each is not None])
        ballots = iter(ballots_of(said, tokenizer.for_hypotheses))
        columns.append([None if each is None else next(ballots) for each in system])
        styles.append(Style.of(" ".join([each.text for each in said])))
    polls = list(map(Poll.of, zip(*columns, strict=True)))
    weights = estimate_weights(polls, len(systems)) if weights is None else list(weights)
    found = (spell(poll, weights, styles) if poll.systems else ("", []) for poll in polls)
    return [Hypothesis(text, tuple(words), UNSCORED) for text, words in found], weights


def _with_probabilities(utterances: list[Said]) -> list[Said]:
    """Confidences in another unit cannot be set beside probabilities, so they are not used."""
    if all(0 <= (span.confidence or 0) <= MAX_PROBABILITY for each in utterances for span in each.spans):
        return utterances
    warn("One system's confidences are not from 0 to 1, and are not used.")
    return [Said(text, [span._replace(confidence=None) for span in spans]) for text, spans in utterances]


def _said(given: str | Hypothesis | Transcript) -> Said | None:
    if not isinstance(given, str | Hypothesis | Transcript):
        raise InputError(f"expected texts, hypotheses or transcripts, not a {type(given).__name__}")
    if isinstance(given, Transcript) and given.hypothesis is None:
        return None
    text, words = (given, ()) if isinstance(given, str) else (given.text, given.words)
    spans = [
        Span(word, _known(start), _known(end), _known(confidence)) for word, start, end, confidence in words
    ]
    return Said(text, spans or list(map(Span, split_words(text))))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
