"""`finetune`: gather the data, train, choose a checkpoint, write the model, and judge it."""

import os
from collections.abc import Iterable, Sequence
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
from afterword.scoring.options import ScoringOptions
from afterword.training.folder import check_destination, check_trainable
from afterword.training.options import MIN_CONFIDENCE, TrainingOptions
from afterword.training.results import Finetuning
from afterword.training.scorers import Scorers, compared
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
    options = TrainingOptions(**training)
    scoring, progress = scoring or ScoringOptions(), progress or Progress()
    manifests, texts, sources, voices = as_paths(train), as_paths(text), Sources(unlabelled), as_items(voices)
    if options.objective == "contrastive":
        raise InputError("contrastive training gives no recognizer. Call pretrain for it")
    scoring.check_plain_wer("finetune")
    if not (manifests or texts or len(sources)):
        raise InputError("there is nothing to train on. Give --train, --unlabelled or --text")
    if teacher and not len(sources):
        raise InputError("a teacher transcribes unlabelled audio, but none is given")
    if voices and not texts:
        raise InputError("voices speak a text, but none is given")
    if not 0 <= min_confidence <= 1:
        raise InputError(f"the confidence must be from 0 to 1, not {min_confidence}")
    check_trainable(model)
    inputs = [*manifests, *texts, *(Path(each) for each in (dev, test, general, model, teacher) if each)]
    inputs += [Path(each) for each in sources.given if isinstance(each, str | os.PathLike)]
    check_destination(Path(output), inputs)

    # Everything that can be wrong with the tables is found before torch starts.
    progress.begin("Reading the manifests")
    sets = divide(
        lambda paths: joined([read_labelled(path, scoring, columns) for path in paths]),
        manifests,
        dev,
        test,
        general,
    )
    origins = dev or manifests[0], test or dev or manifests[0], general
    Scorers.of(sets, scoring, *origins)
    sentences, notes = sentences_in(texts) if texts else ([], [])
    sets.notes += notes
    with needs_extra("train"):
        from afterword.training.clips import Audit
        from afterword.training.session import Session

    with working_towards(Path(output)) as work:
        audit = Audit(progress)
        session = Session(model_name(model), sets, options, scoring.language, device, work, progress)
        session.check_audio(audit)
        scorers = Scorers.of(sets, scoring, *origins)  # without the audio that cannot be read
        synthetic = session.add_speech(sentences, voices or [DEFAULT_VOICE], audit)
        self_training = None
        if len(sources):
            pieces = audit.pieces(sets.unheard(list(sources), "unlabelled"), "unlabelled audio")
            self_training = session.add_transcribed(pieces, teacher, scorers.dev, min_confidence)
        sets.check_speakers()
        run, general_texts = session.train(scorers, new_head, as_written, Path(output))
        before, after = session.transcribe_test_set(Path(output), bool(run.best.step))

    comparison = compared(scorers.test, before, after)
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
        general=compared(scorers.general, *general_texts) if scorers.general else None,
        self_training=self_training,
        synthetic=synthetic,
        fixed=tuple(fixed),
        broken=tuple(broken),
        notes=(*sets.notes, *run.notes()),
        warnings=tuple(sets.warnings),
        failures=tuple(audit.failures),
        provenance=Provenance(settings, inputs, [model_name(model), model_name(output)]),
    )
