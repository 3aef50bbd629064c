"""`finetune --objective contrastive`: go on with an encoder's pretraining, on audio without labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.adapt.holdout import with_speakers
from afterword.batch.keys import key_of
from afterword.errors import InputError, needs_extra, some
from afterword.formats.files import PathLike, as_paths
from afterword.formats.sources import Sources
from afterword.models import model_name
from afterword.models.hub import revision
from afterword.progress import Progress
from afterword.records import Utterance
from afterword.scoring.options import ScoringOptions
from afterword.stats.interval import choose_clusters
from afterword.stats.paired import Tally, judge
from afterword.training.folder import check_destination, check_trainable, save_model
from afterword.training.options import TrainingOptions
from afterword.training.results import Pretraining
from afterword.training.sets import divide, joined
from afterword.training.work import working_towards


def pretrain(
    model: PathLike,
    *,
    train: PathLike | Sequence[PathLike],
    output: PathLike,
    dev: PathLike | None = None,
    test: PathLike | None = None,
    general: PathLike | None = None,
    speaker_pattern: str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    **training: Any,
) -> Pretraining:
    """Each set is an audio file, a folder or a manifest. Further keyword arguments are `TrainingOptions`."""
    options, progress = replace(TrainingOptions(**training), objective="contrastive"), progress or Progress()
    name, sources = model_name(model), as_paths(train)
    if not sources or options.encoder is False:
        raise InputError("contrastive training needs audio, as --train, and an encoder that is not frozen")
    check_trainable(model)
    check_destination(Path(output), [*sources, *(Path(each) for each in (dev, test, general, model) if each)])
    with needs_extra("train"):
        from afterword.training.clips import Audit
        from afterword.training.contrastive import Contrastive
        from afterword.training.loop import Trainer, accelerator_for, seeded
        from afterword.training.selection import Measures
        from afterword.training.weights import TrainedWeights

    progress.begin("Loading the model")
    audit, scoring = Audit(progress), ScoringOptions(speaker_pattern=speaker_pattern)
    with seeded(options.seed):
        task = Contrastive(name, device)
        weights = TrainedWeights(task.network, options, encoder=True, new_head=False)

    def read(paths: Sequence[PathLike]) -> list[Utterance]:
        recordings = joined([with_speakers(list(Sources(path)), scoring) for path in paths])
        return audit.pieces(recordings, f"audio of {some(list(map(str, paths)), 2)}")

    sets = divide(read, sources, dev, test, general)
    if not sets.train:
        raise InputError("no audio is left to train on, apart from the dev, test and general sets")
    sets.check_speakers()
    clusters = choose_clusters(
        [each.speaker for each in sets.test], [each.audio for each in sets.test], len(sets.test)
    )

    def tally(utterances: Sequence[Utterance]) -> Tally:
        losses, frames = task.measure(utterances, progress)
        return Tally(losses, frames, clusters)

    def measure() -> Measures:
        return Measures(tally(sets.dev).rate, tally(sets.general).rate if sets.general else None, [])

    with working_towards(Path(output)) as work:
        audio = [[key_of(each, None).hex() for each in part] for part in (sets.train, sets.dev, sets.general)]
        trainer = Trainer(
            weights,
            lambda rows: task.losses([sets.train[i] for i in rows]),
            measure,
            len(sets.train),
            options,
            accelerator_for(task.device),
            work.path("checkpoint", name, revision(name), device, options, audio),
            progress,
        )
        run, snapshots = trainer.run(), trainer.selection.snapshots
        weights.restore(snapshots[0])
        before = tally(sets.test)
        weights.restore(snapshots[trainer.selection.best])
        after = tally(sets.test)
        save_model(weights.merged(), name, name, run, Path(output))
    ((difference, estimate, p_value, verdict, _),) = judge([(before, after)])
    return Pretraining(
        os.fspath(output),
        bool(run.best.step),
        run,
        before.rate,
        after.rate,
        difference,
        estimate.interval,
        p_value,
        verdict,
        (*sets.notes, *filter(None, [clusters.caveat]), *run.notes()),
        tuple(sets.warnings),
        tuple(audit.failures),
    )
