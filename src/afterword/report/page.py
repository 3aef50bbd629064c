"""The HTML report: one file that needs no network."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

from afterword.adapt.results import Adaptation
from afterword.errors import InputError
from afterword.evaluation.results import Evaluation
from afterword.formats.files import PathLike, as_paths, check_output, files_in, writing
from afterword.garbage import seldom_collected
from afterword.provenance import Provenance
from afterword.report import evaluations, jobs, plots, training
from afterword.report.blocks import Block, Strong, cell_text
from afterword.report.browser import packed_alignments
from afterword.report.comparisons import verdict_in_a_sentence
from afterword.report.names import without_folders, without_owners
from afterword.report.record import inputs_of, record
from afterword.report.sections import Section, comparison_sections, evaluation_sections, filled
from afterword.report.sweep import listed_candidates, rescored_candidates, sweep_data
from afterword.report.templates import assets, templates
from afterword.scoring.comparison import Comparison
from afterword.scoring.results import DiarizationScore, Score
from afterword.text.markup import SKIPPED
from afterword.training.results import Finetuning

if TYPE_CHECKING:
    from afterword.fusion.candidates import Candidates
    from afterword.rescoring.job import Rescoring

MOST_ROWS, MOST_CHARACTERS = 300, 300  # of a table, and of a cell

_SCRIPTS = ("page.js", "browser.js", "sweep.js")
_SIGNATURE = b'<meta name="generator" content="Afterword">'


class _Contents(NamedTuple):
    verdict: Strong
    sections: list[Section]
    sets: Sequence[tuple[str, Sequence[Any]]]  # each with its systems' scores
    cautions: Sequence[Block] = ()  # what must be read with the verdict
    candidates: "Candidates | None" = None


@seldom_collected()
def write_report(
    result: "Score | DiarizationScore | Comparison[Any] | Rescoring",
    path: PathLike,
    *,
    inputs: PathLike | Iterable[PathLike] = (),
    private: bool = False,
) -> None:
    """Write the page for what `score`, `compare`, or a job such as `adapt_model`, returned.

    `inputs` are further files to record the hashes of. A `private` page is readable by its owner only.
    """
    page, contents = Path(path), _contents(result)
    systems = [score for _, scores in contents.sets for score in scores]
    provenance: Provenance = getattr(result, "provenance", Provenance())
    provenance = provenance._replace(inputs=[*provenance.inputs, *as_paths(inputs)])
    check_report(page, inputs_of(provenance, systems))
    words = [(name, [each for each in scores if isinstance(each, Score)]) for name, scores in contents.sets]
    parts = _template().generate(
        contents=contents,
        record=filled(("Record", record(provenance, systems)))[0],
        sweep=contents.candidates and sweep_data(contents.candidates, systems[-1]),
        alignments=packed_alignments(words, page.resolve().parent),
        style=assets("colours.css", "page.css"),
        script=assets(*_SCRIPTS),
    )
    with writing(page, private=private) as file:
        file.writelines(part.encode(errors="backslashreplace") for part in parts)


def check_report(path: Path, inputs: Iterable[object]) -> None:
    """Refuse, before any work is done, a name that the page cannot have."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError("is to be a report. End the name in .html", path)
    check_output(path, files_in(inputs) if os.path.exists(path) else ())


def is_report(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _SIGNATURE in file.read(1000)
    except OSError:
        return False


def _contents(result: object) -> _Contents:
    if isinstance(result, Score | DiarizationScore):
        result = Comparison((result,), ())
    if isinstance(result, Evaluation):
        return _of_evaluation(without_owners(result))
    if isinstance(result, Adaptation):
        return _of_adaptation(result)
    if isinstance(result, Finetuning):
        return _of_finetuning(result)
    if not isinstance(result, Comparison):
        from afterword.rescoring.job import Rescoring  # which starts Numba, as a plain score must not

        if isinstance(result, Rescoring):
            return _of_rescoring(result)
        raise InputError(f"there is no report for a {type(result).__name__}. Give a score, or a job's result")
    result = without_folders(result)
    lists = (listed_candidates(each) for each in reversed(result.systems) if isinstance(each, Score))
    return _of_comparison(result)._replace(candidates=next(filter(None, lists), None))


def _of_comparison(comparison: Comparison[Any], also_changed: Iterable[Block] = ()) -> _Contents:
    sections = comparison_sections(comparison, also_changed)
    cautions = dict.fromkeys(note for each in comparison.systems for note in each.notes)
    return _Contents(verdict_in_a_sentence(comparison), sections, [("", comparison.systems)], list(cautions))


def _of_adaptation(result: Adaptation) -> _Contents:
    contents = _of_comparison(result, jobs.false_alarms(result))
    cautions = [*filter(None, jobs.over_beam(result)), *result.warnings, *contents.cautions]
    cautions += _left_out(result.failures)
    if not result.adapted:
        contents = contents._replace(verdict=Strong(result.notes[-1], "undecided"))
        cautions[:0] = result.notes[:-1]
    sections = contents.sections + filled(("Recipe", jobs.tuning(result)))
    return contents._replace(sections=sections, cautions=cautions, candidates=result.candidates)


def _of_finetuning(result: Finetuning) -> _Contents:
    contents = _of_comparison(result)
    cautions = [*result.training.notes(), training.forgetting(result), *result.warnings, *contents.cautions]
    sections = contents.sections + filled(("Training", training.training(result)))
    return contents._replace(sections=sections, cautions=[*cautions, *_left_out(result.failures)])


def _of_rescoring(result: "Rescoring") -> _Contents:
    if not result.comparison:
        raise InputError("a report needs the true texts. Give --reference")
    contents = _of_comparison(result.comparison)
    return contents._replace(
        sections=contents.sections + filled(("Rescoring", jobs.rescoring(result))),
        candidates=rescored_candidates(result.comparison.systems[-1], result.transcripts, result.weights),
    )


def _of_evaluation(result: Evaluation) -> _Contents:
    leaks = [block.text for block in evaluations.contamination(result) if isinstance(block, Strong)]
    sets = [(each.name, each.systems) for each in result.sets]
    notes = [f"{name}: {note}" for name, systems in sets for note in systems[0].notes]
    return _Contents(
        evaluations.verdict(result),
        evaluation_sections(result),
        sets,
        leaks + notes + _left_out(result.failures),
    )


def _left_out(failures: Sequence[str]) -> list[str]:
    return (
        [f"Audio that could not be read is left out ({len(failures):,} in all): {failures[0]}"]
        if failures
        else []
    )


def _template() -> jinja2.Template:
    environment = templates()
    environment.globals |= {"SKIPPED": SKIPPED, "plots": plots, "MOST_ROWS": MOST_ROWS}
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "cell": lambda cell: (
            text if len(text := cell_text(cell)) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…"
        ),
    }
    return environment.get_template("page.html")
