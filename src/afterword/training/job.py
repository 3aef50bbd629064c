"""`finetune`: gather the data, train, choose a checkpoint, write the model, and judge it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.adapt.holdout import read_labelled
from afterword.adapt.trial import word_changes
from afterword.audio.condition_names import as_items
from afterword.errors import InputError, needs_extra
from afterword.formats.files import PathLike, as_paths
from afterword.formats.sources import Source, Sources
from afterword.models import DEFAULT_VOICE, model_name
from afterword.progress import Progress
from afterword.provenance import Provenance
from afterword.recipe import Recipe
from afterword.scoring.aligner import System
from afterword.scoring.comparison import Comparison, compare_scores
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import References
from afterword.scoring.results import Score
from afterword.scoring.scorer import Scorer
from afterword.training.folder import check_destination
from afterword.training.options import MIN_CONFIDENCE, TrainingOptions
from afterword.training.results import Finetuning
from afterword.training.sets import divide, joined
from afterword.training.spoken import sentences_in
from afterword.training.work import working_towards


def finetune(
    model: PathLike,
    *,
    output: PathLike,
    train: PathLike | Sequence[PathLike] = (),
    dev: PathLike | None = None,
    test: PathLike | None = None,
    general: PathLike | None = None,
    unlabelled: Source | Iterable[Source] = (),
    teacher: PathLike | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    text: PathLike | Sequence[PathLike] = (),
    voices: str | Iterable[str] = (),
    new_head: bool = False,
    as_written: bool = False,
    scoring: ScoringOptions | None = None,
    columns: Sequence[str] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **training: Any,
) -> Finetuning:
    """Train on manifests, unlabelled audio and text. Further keyword arguments are `TrainingOptions`."""
    options, scoring, progress = (
        TrainingOptions(**training),
        scoring or ScoringOptions(),
        progress or Progress(),
    )
    manifests, texts, sources, voices = as_paths(train), as_paths(text), Sources(unlabelled), as_items(voices)
    for wrong, cause in (
        (
            options.objective == "contrastive",
            "contrastive training gives no recognizer. Call pretrain for it",
        ),
        (
            scoring.metric not in (None, "wer") or scoring.uem,
            "finetune measures plain WER, over whole utterances",
        ),
        (
            not (manifests or texts or len(sources)),
            "there is nothing to train on. Give --train, --unlabelled or --text",
        ),
        (teacher and not len(sources), "a teacher transcribes unlabelled audio, but none is given"),
        (voices and not texts, "voices speak a text, but none is given"),
        (not 0 <= min_confidence <= 1, f"the confidence must be from 0 to 1, not {min_confidence}"),
    ):
        if wrong:
            raise InputError(cause)
    check_trainable(model)
    inputs = [*manifests, *texts, *(Path(each) for each in (dev, test, general, model, teacher) if each)]
    inputs += [Path(each) for each in sources.given if isinstance(each, str | os.PathLike)]
    check_destination(Path(output), inputs)

    # Everything that can be wrong with the tables is found before torch starts.
    progress.begin("Reading the manifests")
    given = scoring
    sets = divide(
        lambda paths: joined([read_labelled(path, given, columns) for path in paths]),
        manifests,
        dev,
        test,
        general,
    )
    scoring = replace(
        scoring, language=scoring.language_of(each.language for each in (*sets.dev, *sets.test))
    )
    watching = replace(scoring, by=(), ladder=False)
    ways = {
        "dev": (watching, dev or manifests[0]),
        "test": (scoring, test or dev or manifests[0]),
        "general": (
            replace(
                watching,
                language=given.language_of(each.language for each in sets.general) or scoring.language,
            ),
            general,
        ),
    }

    def scorer_of(name: str) -> Scorer:
        chosen, path = ways[name]
        return Scorer(References.of_utterances(getattr(sets, name), chosen, Path(path or "")), chosen)

    for name in filter(lambda name: getattr(sets, name), ways):
        scorer_of(name)
    sentences, notes = sentences_in(texts) if texts else ([], [])
    sets.notes += notes
    with needs_extra("train"):
        from afterword.training.clips import Audit
        from afterword.training.session import Session

    with working_towards(Path(output)) as work:
        audit = Audit(progress)
        session = Session(model_name(model), sets, options, given.language, device, work, progress)
        session.check_audio(audit)
        dev_scorer, general_scorer = scorer_of("dev"), scorer_of("general") if sets.general else None
        synthetic = session.add_speech(sentences, voices or [DEFAULT_VOICE], audit)
        self_training = None
        if len(sources):
            pieces = audit.pieces(sets.unheard(list(sources), "unlabelled"), "unlabelled audio")
            self_training = session.add_transcribed(pieces, teacher, dev_scorer, min_confidence)
        sets.check_speakers()
        run, general_texts = session.train(dev_scorer, general_scorer, new_head, as_written, Path(output))
        before, after = session.transcribe_test_set(Path(output), bool(run.best.step))

    def compared(scorer: Scorer, *systems: Sequence[str]) -> Comparison[Score]:
        names = ("starting model", "fine-tuned")
        return compare_scores(
            [scorer.score(System(*each)) for each in zip(systems, names, strict=True)], scorer.options.gain
        )

    comparison = compared(scorer_of("test"), before, after)
    fixed, broken = word_changes(*comparison.systems)
    settings = vars(options) | {
        "epochs": run.epochs,
        "learning_rate": run.learning_rate,
        "hardware": run.hardware,
    }
    return Finetuning(
        comparison.systems,
        comparison.pairs,
        model=os.fspath(output),
        finetuned=bool(run.best.step),
        training=run,
        general=compared(general_scorer, *general_texts) if general_scorer else None,
        self_training=self_training,
        synthetic=synthetic,
        fixed=tuple(fixed),
        broken=tuple(broken),
        notes=(*sets.notes, *run.notes()),
        warnings=tuple(sets.warnings),
        failures=tuple(audit.failures),
        provenance=Provenance(settings, inputs, [model_name(model), model_name(output)]),
    )


def check_trainable(model: PathLike) -> None:
    if Recipe.is_at(Path(model)):
        cause = f"is a recipe. Train its model, {Recipe.load(Path(model)).model}, and run adapt on the result"
        raise InputError(cause, model)
