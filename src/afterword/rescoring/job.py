"""`rescore`: read lists or lattices, tune, choose, correct, judge and write."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from afterword.errors import InputError, counted, some, warn
from afterword.formats.files import PathLike, check_output, files_in
from afterword.formats.nbest import read_lists
from afterword.formats.transcripts import check_writable, save_transcripts
from afterword.fusion.texts import TextScorer
from afterword.fusion.weights import Weights
from afterword.garbage import seldom_collected
from afterword.lattices import slf
from afterword.lattices.lattice import Lattice
from afterword.lm.model import NgramModel
from afterword.progress import Progress
from afterword.provenance import Provenance
from afterword.records import Transcript
from afterword.rescoring.naming import AnyLM, listed, sort_lms
from afterword.rescoring.passes import LatticePass, ListPass, lists_of, with_hypotheses
from afterword.rescoring.references import Truth
from afterword.rescoring.rescorer import Rescorer
from afterword.scoring.comparison import Comparison
from afterword.scoring.options import ScoringOptions
from afterword.scoring.results import Score
from afterword.search.pruning import check_nbest


class Edits(NamedTuple):
    proposed: int
    kept: int


@dataclass(frozen=True)
class Rescoring:
    utterances: int
    hypotheses: int
    changed: int  # utterances with a new best text
    weights: Weights
    scale: float
    tuning: Comparison[Score] | None  # flattered by tuning
    comparison: Comparison[Score] | None  # the first pass against the result, given a reference
    corrections: Edits | None
    transcripts: Sequence[Transcript] = field(repr=False)
    provenance: Provenance = field(default=Provenance(), repr=False, compare=False)


def rescore_files(
    nbest: PathLike,
    output: PathLike | None = None,
    *,
    lm: AnyLM | Sequence[AnyLM] = (),
    source_lm: AnyLM | None = None,
    second_pass: PathLike | None = None,
    weights: Weights | None = None,
    scale: float | None = None,
    mbr: bool = False,
    tune_on: tuple[PathLike, PathLike] | None = None,
    reference: PathLike | None = None,
    correct_with: PathLike | None = None,
    correct_at: str | None = None,
    lattices: PathLike | None = None,
    depth: int = 10,
    scoring: ScoringOptions | None = None,
    columns: Sequence[str] | None = None,
    hyp_columns: Sequence[str] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Rescoring:
    """`nbest` is an n-best file, or lattices, of which `depth` texts each are listed."""
    scoring, progress, source = scoring or ScoringOptions(), progress or Progress(), Path(nbest)
    if correct_at is not None and correct_with is None:
        raise InputError("--correct-at needs the model's name, as --correct-with")
    if (lattices and not slf.holds_lattices(source)) or (
        tune_on and slf.holds_lattices(Path(tune_on[0])) != slf.holds_lattices(source)
    ):
        raise InputError("lattices and n-best lists cannot be mixed. Rescore, tune on and write one kind")
    if second_pass and slf.holds_lattices(source):
        raise InputError("names no audio for a second pass. Use an n-best file from transcribe", source)
    check_nbest(depth)
    leaves_cycles = second_pass or correct_with
    with contextlib.nullcontext() if leaves_cycles else seldom_collected():
        first = _read(source, hyp_columns, depth)
        given = [nbest, reference, source_lm, *(tune_on or ()), *listed(lm)]
        inputs = [
            *files_in(given),
            *filter(None, (each.utterance.audio for each in first)),
        ]
        if output:
            check_writable(first, Path(output))
            check_output(Path(output), inputs)
        if lattices:
            slf.check_destination(Path(lattices), [each.id for each in first], inputs, output)
        truth = Truth(Path(reference), first, source, scoring, columns) if reference else None
        dev, dev_truth = [], None
        if tune_on:
            dev = _read(Path(tune_on[0]), hyp_columns, depth)
            dev_truth = Truth(Path(tune_on[1]), dev, Path(tune_on[0]), scoring, columns)
            _warn_of_overlap(first, dev, truth, dev_truth)
        if truth and truth.unused:
            warn(f"There is no list for {counted(truth.unused, 'reference')}, which the score leaves out.")
        if second_pass and (deaf := [each.id for each in (*first, *dev) if not each.utterance.audio]):
            raise InputError(
                f"a second pass needs audio, and there is none for {some(deaf, 3)}. Add an 'audio' column"
            )

        ngram, neural = sort_lms(lm)
        make = functools.partial(
            Rescorer,
            neural_lm=neural,
            source_lm=source_lm,
            second_pass=second_pass,
            scale=1.0 if scale is None else scale,
            mbr=mbr,
            language=scoring.language,
            device=device,
        )
        run = _pass_for(first[0].lattice, make, ngram, weights or Weights(), depth, scale, progress)
        corrector = None
        if correct_with is not None:
            from afterword.rescoring.correction import Corrector

            corrector = Corrector(correct_with, correct_at, device=device)
        tuning = dev_truth.compare(dev, run.tune(dev, dev_truth.errors())) if dev_truth else None
        found = run.rescore(first)
        if corrector:
            found = with_hypotheses(found, corrector.correct(found, run.rescorer, progress))
        if output:
            save_transcripts(found, Path(output))
        if lattices:
            slf.write_lattices(filter(None, (each.lattice for each in found)), lattices)
        edits = [edit for each in found if each.hypothesis for edit in each.hypothesis.corrections]
        return Rescoring(
            len(first),
            sum(len(each.hypothesis.alternatives) + 1 for each in first if each.hypothesis),
            sum(old.text != new.text for old, new in zip(first, found, strict=True)),
            run.weights,
            run.rescorer.stage.scale,
            tuning,
            truth.compare(first, found) if truth else None,
            Edits(len(edits), sum(bool(edit.support) for edit in edits)) if corrector else None,
            found,
            Provenance(
                {"mbr": mbr, "scale": scale, "weights": run.weights, "correct_with": correct_with},
                [Path(each) for each in given if isinstance(each, str | os.PathLike)],
                [os.fspath(each) for each in (neural, second_pass) if each],
            ),
        )


def _pass_for(
    lattice: Lattice | None,
    make: Callable[..., Rescorer],
    ngram: NgramModel | None,
    weights: Weights,
    depth: int,
    scale: float | None,
    progress: Progress,
) -> ListPass:
    if not lattice:
        return ListPass(make(ngram, weights=weights), scale, progress)
    for_lists = make(weights=replace(weights, lm=None, unknown_word=None, unknown_character=None))
    scorer = TextScorer.of(ngram) if ngram else None
    return LatticePass(for_lists, scorer, weights, lattice, depth, scale, progress)


def _read(path: Path, columns: Sequence[str] | None, depth: int) -> list[Transcript]:
    return lists_of(slf.read_lattices(path), depth) if slf.holds_lattices(path) else read_lists(path, columns)


def _warn_of_overlap(
    lists: Sequence[Transcript], dev: Sequence[Transcript], truth: Truth | None, tuned: Truth
) -> None:
    seen = {(each.id, each.text) for each in dev}
    if shared := [each.id for each in lists if (each.id, each.text) in seen]:
        warn(f"Tuning sees {counted(len(shared), 'utterance')} of those rescored, so their gain is too high.")
    elif truth and (speakers := sorted(map(str, truth.speakers & tuned.speakers))):
        warn(f"Both sets have the speakers {some(speakers)}, so the gain may not carry over to new speakers.")
