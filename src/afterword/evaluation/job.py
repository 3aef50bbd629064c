"""`evaluate`: check every input, transcribe what is new, and score it all."""

import collections
import contextlib
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.audio.condition_names import Degraded, as_items, named_conditions
from afterword.batch.cluster import Cluster, connected
from afterword.batch.runner import Runner
from afterword.batch.shards import Job
from afterword.batch.store import Store, check_folder
from afterword.errors import InputError, some, warn
from afterword.evaluation.results import Evaluation
from afterword.evaluation.sets import CLEAN, Heard, LabelledSet
from afterword.evaluation.summary import as_csv, summarize
from afterword.formats.files import PathLike, as_paths
from afterword.formats.short_names import file_names, short_names
from afterword.formats.transcripts import manifest_lines, write_lines
from afterword.lm.corpus import read_corpus
from afterword.progress import Progress
from afterword.provenance import Provenance
from afterword.records import Condition
from afterword.scoring.comparison import MAX_SYSTEMS
from afterword.scoring.options import ScoringOptions
from afterword.settings import Settings

DEFAULT_FOLDER = "afterword-evaluation"
TABLE = "results.csv"

_DRAFT = "draft.part"


def evaluate(
    manifests: PathLike | Iterable[PathLike],
    models: PathLike | Iterable[PathLike],
    *,
    output: PathLike = DEFAULT_FOLDER,
    noise: PathLike | Iterable[PathLike] = (),
    snr: float | Iterable[float] = (),
    reverb: float | PathLike | Iterable[float | PathLike] = (),
    in_distribution: PathLike | None = None,
    training_text: PathLike | Iterable[PathLike] = (),
    scoring: ScoringOptions | None = None,
    columns: Sequence[str] | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Evaluation:
    """Run models or recipes over test sets. Further keyword arguments are `Settings`, the same for all.

    `output` keeps the transcripts, and whatever it holds for the same audio and settings is reused.
    """
    scoring, progress, folder = scoring or ScoringOptions(), progress or Progress(), Path(output)
    settings.setdefault("language", scoring.language)
    shared = Settings(**settings)
    scoring = replace(scoring, language=scoring.language or shared.language)
    paths, names, texts = as_paths(manifests), list(map(os.fspath, as_items(models))), as_paths(training_text)
    if not (paths and 1 <= len(names) <= MAX_SYSTEMS):
        raise InputError(f"evaluate takes one or more test sets, and 1 to {MAX_SYSTEMS} models")
    scoring.check_plain_wer("evaluate")
    conditions = named_conditions(noise, snr, reverb)
    sets = _read_sets(paths, scoring, columns)
    inside = _in_distribution(sets, in_distribution)
    examples = [utterance for each in sets for utterance in each.utterances.languages.values()]
    chosen = [replace(shared, model=name) for name in names]
    runners = [Runner(Job(each, timed=True, examples=examples), progress) for each in chosen]
    recorded = list(dict.fromkeys(filter(None, (applied.file for _, applied in conditions.values()))))
    inputs = list(
        dict.fromkeys([*paths, *texts, *recorded, *(file for each in chosen for file in each.inputs)])
    )
    _check_folder(folder, inputs)
    for runner in runners:
        runner.identity  # noqa: B018 (a misspelt last model must not show only after hours)
    if texts:
        progress.begin("Looking for test sentences in the training text")
        corpus = read_corpus(texts)
        for each in sets:
            each.look_for_leaks(corpus)

    applied = {CLEAN: None} | {name: condition for name, (_, condition) in conditions.items()}
    with connected(scheduler) as cluster, contextlib.closing(Store(folder)) as store:
        for name, own_folder, runner in zip(names, file_names(names), runners, strict=True):
            _run(name, runner, sets, applied, folder / own_folder, store, cluster)
        progress.begin("Scoring")
        results = [each.result({name: shown for name, (shown, _) in conditions.items()}) for each in sets]
        write_lines(["\ufeff", as_csv(results)], folder / TABLE, folder / _DRAFT)  # the mark is for Excel
    failures = tuple(error for each in sets for error in each.failures.values())
    for error in dict.fromkeys(failures):
        warn(f"{error}. It is left out.")
    runs = {name: [each.heard[CLEAN][name] for each in sets] for name in names}
    summary, reused = summarize(results, runs, inside, scoring.gain), sum(each.reused for each in runners)
    used = {name: x for name, x in vars(shared).items() if name != "model"} | {"conditions": list(conditions)}
    return Evaluation(
        summary.systems,
        summary.pairs,
        tuple(results),
        None if inside is None else sets[inside].name,
        os.fspath(output),
        sum(len(run.texts) - len(run.errors) for each in sets for run in each.runs) - reused,
        reused,
        failures,
        Provenance(used, inputs, [model for each in runners for model in each.recipe.models]),
    )


def _run(
    name: str,
    runner: Runner,
    sets: Sequence[LabelledSet],
    conditions: Mapping[str, Condition | None],
    folder: Path,
    store: Store,
    cluster: Cluster | None,
) -> None:
    """All of a model's work is one stream, so it is loaded once, and no worker waits for a set's end."""
    set_files, condition_files = file_names([each.name for each in sets]), file_names(list(conditions))
    plan = list(itertools.product(conditions, sets))
    paths = [
        folder / outer / f"{inner}.jsonl" for outer, inner in itertools.product(condition_files, set_files)
    ]
    store.expect_files(paths, folder.name, runner.identity)
    parts = [
        Degraded(each.utterances, added) if (added := conditions[condition]) else each.utterances
        for condition, each in plan
    ]
    outcomes = runner.outcomes(parts, f"Transcribing with {name}", store, cluster)
    for (condition, each), path in zip(plan, paths, strict=True):
        heard = each.heard[condition][name] = Heard()
        transcripts = heard.noting(itertools.islice(outcomes, len(each.rows)))
        write_lines(manifest_lines(transcripts, path.resolve().parent), path, store.folder / _DRAFT)
    collections.deque(outcomes, 0)


def _read_sets(
    paths: Sequence[Path], scoring: ScoringOptions, columns: Sequence[str] | None
) -> list[LabelledSet]:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a test set is given twice, which would count it twice in the average")
    sets = [
        LabelledSet(path, name, scoring, columns)
        for path, name in zip(paths, short_names(paths), strict=True)
    ]
    if lacking := [column for column in scoring.by if not any(column in each.scoring.by for each in sets)]:
        first = next(iter(sets[0].utterances))
        raise InputError(
            f"no test set has the column {some(lacking)}. The first has {some(list(first.columns), 15)}"
        )
    for each in sets:
        each.check()
    return sets


def _in_distribution(sets: Sequence[LabelledSet], named: PathLike | None) -> int | None:
    if named is None:
        return 0 if len(sets) > 1 else None
    if len(sets) < 2:
        raise InputError("--in-distribution needs a second test set to compare with")
    for i, each in enumerate(sets):
        if os.fspath(named) == each.name or Path(named).resolve() == each.path.resolve():
            return i
    raise InputError(
        f"is not one of the test sets, which are {some([each.name for each in sets], 20)}", named
    )


def _check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    check_folder(folder)
    for source in inputs:
        if source.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"holds the input {source}, and inputs are never overwritten", folder)
