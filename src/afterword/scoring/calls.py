"""`score`, `compare` and `normalize` for Python. Further keyword arguments are `ScoringOptions`."""

import os
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeAlias, overload

from afterword.errors import InputError, some
from afterword.formats.files import PathLike
from afterword.formats.phrase_file import read_keywords
from afterword.formats.scored.entries import Entry, Layout, Transcripts
from afterword.scoring.aligner import System
from afterword.scoring.comparison import Comparison, check_count, compare_scores
from afterword.scoring.files import score_each, score_words
from afterword.scoring.options import MEETING_METRICS, AnyNormalizer, ScoringOptions
from afterword.scoring.references import References
from afterword.scoring.results import Score
from afterword.scoring.scorer import Scorer
from afterword.text.markup import as_written
from afterword.text.normalizers import as_lines, as_texts

Texts: TypeAlias = str | Iterable[str]
KeywordLists: TypeAlias = Iterable[str] | Iterable[Iterable[str] | None]


def score(
    references: Texts,
    hypotheses: Texts,
    *,
    speakers: Iterable[object] | None = None,
    keywords: KeywordLists | None = None,
    by: Mapping[str, Iterable[object]] | None = None,
    **options: Any,
) -> Score:
    """Score hypotheses against references.

    `keywords` is one list for all, or one list each. `by` maps a column's name to each reference's value.
    """
    return _score_texts(references, [hypotheses], [None], speakers, keywords, by, _options(options))[0]


def compare(
    references: Texts,
    *systems: Texts,
    names: Sequence[str] | None = None,
    speakers: Iterable[object] | None = None,
    keywords: KeywordLists | None = None,
    by: Mapping[str, Iterable[object]] | None = None,
    **options: Any,
) -> Comparison[Score]:
    """Score two or more systems, and compare each with every later one."""
    _check_names(len(systems), names)
    chosen, names = (
        _options(options),
        names or [*string.ascii_lowercase, *map(str, range(27, len(systems) + 1))],
    )
    scores = _score_texts(references, systems, names[: len(systems)], speakers, keywords, by, chosen)
    return compare_scores(scores, chosen.gain)


def score_files(
    reference: PathLike,
    hypothesis: PathLike,
    *,
    columns: Sequence[str] | None = None,
    hyp_columns: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Score files or folders as the command does. Returns a `Score`, or for RTTM a `DiarizationScore`."""
    return score_each(
        Path(reference), [Path(hypothesis)], _file_options(options), _listed(columns), _listed(hyp_columns)
    )[0]


def compare_files(
    reference: PathLike,
    *hypotheses: PathLike,
    names: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    hyp_columns: Sequence[str] | None = None,
    **options: Any,
) -> Comparison[Any]:
    _check_names(len(hypotheses), names)
    chosen, paths = _file_options(options), list(map(Path, hypotheses))
    scores = score_each(Path(reference), paths, chosen, _listed(columns), _listed(hyp_columns), names)
    return compare_scores(scores, chosen.gain)


@overload
def normalize(texts: str, normalizer: AnyNormalizer = None, *, language: str | None = None) -> str: ...  # type: ignore[overload-overlap]
@overload
def normalize(
    texts: Iterable[str], normalizer: AnyNormalizer = None, *, language: str | None = None
) -> list[str]: ...
def normalize(
    texts: Texts, normalizer: AnyNormalizer = None, *, language: str | None = None
) -> str | list[str]:
    """Return a text, or each of several, as it is scored."""
    listed = as_texts(texts)
    chosen = ScoringOptions(normalizer, language=language).tokenizer().normalizer
    lines = list(map(as_written, chosen.apply(as_lines(listed)).split("\n")))[: len(listed)]
    return lines[0] if isinstance(texts, str) else lines


def _options(options: dict[str, Any]) -> ScoringOptions:
    if unknown := sorted(options.keys() - {each.name for each in fields(ScoringOptions)}):
        raise TypeError(f"there is no scoring option {some(unknown)}")
    return ScoringOptions(**options)


def _file_options(options: dict[str, Any]) -> ScoringOptions:
    """Here, as on the command line, `keywords` may name a file."""
    if isinstance(options.get("keywords"), str | os.PathLike):
        keywords, entities = read_keywords(Path(options["keywords"]))
        options = {"entities": entities, **options, "keywords": keywords}
    return _options(options)


def _listed(columns: Sequence[str] | None) -> Sequence[str] | None:
    return columns.split(",") if isinstance(columns, str) else columns


def _check_names(systems: int, names: Sequence[str] | None) -> None:
    check_count(systems)
    if names is not None and len(set(names)) != systems:
        raise InputError("give each system a name of its own")


def _score_texts(
    references: Texts,
    systems: Sequence[Texts],
    names: Sequence[str | None],
    speakers: Iterable[object] | None,
    keywords: KeywordLists | None,
    by: Mapping[str, Iterable[object]] | None,
    options: ScoringOptions,
) -> list[Score]:
    if any(isinstance(side, os.PathLike) for side in (references, *systems, keywords)):
        raise InputError("expected texts, not paths. For files, use score_files or compare_files")
    if isinstance(speakers, Mapping | str):
        raise InputError(
            f"expected a list of speakers in the references' order, not a {type(speakers).__name__}"
        )
    if by is not None and (
        not isinstance(by, Mapping) or any(isinstance(v, Mapping | str) for v in by.values())
    ):
        raise InputError('by maps a name to a list of values, such as {"accent": accents}')
    if options.metric in ("der", "tcpwer") or options.uem:
        raise InputError(f"{options.metric or 'a UEM'} needs times, which texts lack. Use score_files")
    if options.speaker_pattern:
        raise InputError("speaker_pattern needs ids, which texts lack. Give speakers")
    listed: list[Any] = (
        [keywords] if isinstance(keywords, str) else [] if keywords is None else list(keywords)
    )
    shared = all(isinstance(entry, str) for entry in listed)
    if shared and listed:
        options = replace(options, keywords=listed)
    prepared = References(
        as_texts(references),
        keywords=None
        if shared
        else [
            as_texts(entry if isinstance(entry, str) else list(entry)) if isinstance(entry, Iterable) else []
            for entry in listed
        ],
        speakers=None if speakers is None else [each if each == each else None for each in speakers],  # NaN
        columns={name: list(values) for name, values in (by or {}).items()},
    )
    if options.metric in MEETING_METRICS:
        ours = _one_recording(prepared.texts, prepared.speakers, prepared.columns)
        theirs = [_one_recording(as_texts(texts), None, {}) for texts in systems]
        scores = score_words(
            ours, theirs, list(map(str, names)), None, replace(options, by=list(prepared.columns))
        )
        return [replace(each, name=name) for each, name in zip(scores, names, strict=True)]
    options.check_for_words()
    scorer = Scorer(prepared, options)
    return [scorer.score(System(as_texts(texts), name)) for texts, name in zip(systems, names, strict=True)]


def _one_recording(
    texts: Sequence[str], speakers: Sequence[object] | None, columns: Mapping[str, Sequence[object]]
) -> Transcripts:
    """Without `speakers`, each text is a speaker of its own."""
    entries = [
        Entry(
            str(i),
            text,
            str(speakers[i] if speakers else i),
            "texts",
            columns={n: c[i] for n, c in columns.items()},
        )
        for i, text in enumerate(texts)
    ]
    return Transcripts(Path("texts"), Layout.SEGMENTS, entries)
