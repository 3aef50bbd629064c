"""`combine`, for texts and for files of any format."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from afterword.combining.ballots import ballots_of
from afterword.combining.voting import Poll, estimate_weights
from afterword.errors import InputError, counted, some, warn
from afterword.formats.files import PathLike, check_output, files_in
from afterword.formats.scored.entries import Layout, Transcripts
from afterword.formats.scored.joining import Group, join
from afterword.formats.scored.naming import translate
from afterword.formats.scored.reading import read_systems
from afterword.formats.scored.rewriting import UNSCORED, utterance_of
from afterword.formats.transcripts import save_transcripts, writer_for
from afterword.records import Hypothesis, Span, Transcript
from afterword.scoring.comparison import MAX_SYSTEMS
from afterword.scoring.options import AnyNormalizer, ScoringOptions
from afterword.text import markup
from afterword.text.normalizers import Tokenizer
from afterword.text.prose import Style
from afterword.text.scripts import join_words, split_words

System = Sequence[Sequence[Span] | None]  # each utterance's words, or None where it has no say


@dataclass(frozen=True)
class Combination:
    utterances: int
    words: int
    weights: Sequence[float]  # of each system's vote
    normalizer: str
    transcripts: Sequence[Transcript] = field(repr=False)


def combine(
    *systems: str | Hypothesis | Iterable[str | Hypothesis | Transcript],
    weights: Sequence[float] | None = None,
    normalizer: AnyNormalizer = None,
    language: str | None = None,
) -> list[Hypothesis]:
    """Each system is a list of texts, hypotheses or transcripts, in the same order."""
    _check(len(systems), weights)
    listed = [[each] if isinstance(each, str | Hypothesis) else list(each) for each in systems]
    if len(set(map(len, listed))) > 1:
        raise InputError(f"the systems have {list(map(len, listed))} texts. Give as many of each")
    tokenizer = ScoringOptions(normalizer, language=language).tokenizer()
    return _vote([list(map(_spans_of, each)) for each in listed], weights, tokenizer)[0]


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
    frame = _frame(sides)
    names, groups, joined = join(frame, sides)
    for side, each in zip(sides, joined, strict=True):
        if lacking := [
            name
            for name, group in zip(names, each.groups, strict=True)
            if not group and side.layout is not Layout.WORDS
        ]:
            warn(
                f"{side.path} lacks {counted(len(lacking), 'utterance')}, "
                f"and has no vote there: {some(lacking)}."
            )
    utterances = [
        utterance_of(name, group, frame, ["nbest"]) for name, group in zip(names, groups, strict=True)
    ]
    if output:
        writer_for(Path(output), utterances)
    languages = {entry.language for side in sides for entry in side.entries}
    tokenizer = ScoringOptions(normalizer, language=language).tokenizer(languages)
    # A CTM has no line for an utterance in which it heard nothing.
    systems = [
        [_words_in(group) if group or side.layout is Layout.WORDS else None for group in each.groups]
        for side, each in zip(sides, joined, strict=True)
    ]
    found, used = _vote(systems, weights, tokenizer)
    transcripts = list(map(Transcript, utterances, found))
    if output:
        save_transcripts(transcripts, Path(output))
    return Combination(
        len(found), sum(len(each.words) for each in found), used, tokenizer.normalizer.name, transcripts
    )


def _check(count: int, weights: Sequence[float] | None) -> None:
    if not 2 <= count <= MAX_SYSTEMS:
        raise InputError(f"combine takes 2 to {MAX_SYSTEMS} systems, not {count}")
    if weights is not None and (len(weights) != count or not all(0 < x < math.inf for x in weights)):
        raise InputError(f"give {count} weights, one for each system, each over 0")


def _vote(
    systems: Sequence[System], weights: Sequence[float] | None, tokenizer: Tokenizer
) -> tuple[list[Hypothesis], Sequence[float]]:
    columns, styles = [], []
    for system in systems:
        said = _with_probabilities([spans for spans in system if spans is not None])
        ballots = iter(ballots_of(said, tokenizer.for_hypotheses))
        columns.append([None if spans is None else next(ballots) for spans in system])
        styles.append(Style.of(" ".join([span.text for spans in said for span in spans])))
    polls = list(map(Poll.of, zip(*columns, strict=True)))
    weights = estimate_weights(polls, len(systems)) if weights is None else list(weights)
    found = (poll.words(weights, styles) for poll in polls)
    return [
        Hypothesis(join_words(word.word for word in words), tuple(words), UNSCORED) for words in found
    ], weights


def _with_probabilities(utterances: list[Sequence[Span]]) -> list[Sequence[Span]]:
    """Confidences in another unit cannot be set beside probabilities, so they are not used."""
    if all(0 <= (span.confidence or 0) <= 1.001 for spans in utterances for span in spans):
        return utterances
    warn("One system's confidences are not from 0 to 1, and are not used.")
    return [[span._replace(confidence=None) for span in spans] for spans in utterances]


def _frame(sides: Sequence[Transcripts]) -> Transcripts:
    """Return a side whose utterances are the result's: those of the fullest, and any that it lacks."""
    ids = [list(dict.fromkeys(entry.id for entry in side.entries)) for side in sides]
    # Segments make a better frame than loose words or passages, which can be dealt out to them.
    rank = [
        (side.layout not in (Layout.WORDS, Layout.PASSAGES), len(own))
        for side, own in zip(sides, ids, strict=True)
    ]
    frame = sides[rank.index(max(rank))]
    entries = list(frame.entries)
    for side, own in zip(sides, ids, strict=True):
        if side.layout is frame.layout and side.layout in (Layout.IDS, Layout.WORDS, Layout.PASSAGES):
            shared = translate(own, [entry.id for entry in entries], side.nist or frame.nist)
            if shared:
                entries += [entry for entry in side.entries if entry.id not in shared]
            elif len(own) > 1 and side.layout is Layout.IDS and not side.derived_ids:
                raise InputError(
                    f"shares no id with {frame.path}. Its own are like {some(own[:2])}", side.path
                )
    return replace(frame, entries=entries)


def _words_in(group: Group) -> list[Span]:
    words = []
    for entry in group:
        if entry.words and not markup.has_marks(entry.text):
            words += [
                span if span.text == span.text.strip() else span._replace(text=span.text.strip())
                for span in entry.words
            ]
        else:
            words += map(Span, markup.first_choices(split_words(entry.text)))
    return words


def _spans_of(given: str | Hypothesis | Transcript) -> list[Span] | None:
    if isinstance(given, Transcript) and given.hypothesis is None:
        return None
    if not isinstance(given, str | Hypothesis | Transcript):
        raise InputError(f"expected texts, hypotheses or transcripts, not a {type(given).__name__}")
    if isinstance(given, str) or not given.words:
        return list(map(Span, split_words(given if isinstance(given, str) else given.text)))
    return [Span(word.word, *(None if math.isnan(x) else x for x in word[1:])) for word in given.words]  # type: ignore[arg-type]
