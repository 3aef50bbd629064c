"""`transcribe`: from audio and manifests to a file, which a rerun completes if this run is killed."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.batch.cluster import connected
from afterword.batch.runner import Runner
from afterword.batch.shards import Job
from afterword.batch.store import Store, unfinished_beside
from afterword.errors import InputError, warn_if_failed
from afterword.formats.files import PathLike, check_output
from afterword.formats.sources import Audio, Sources, as_sources
from afterword.formats.transcripts import write_lines, writer_for
from afterword.lattices import slf
from afterword.models import DEFAULT_MODEL
from afterword.progress import Progress
from afterword.records import Transcript
from afterword.settings import Settings

if TYPE_CHECKING:
    from afterword.voice.diarization import Diarizer

_LATTICE_DRAFT = "lattices.part"


@dataclass(frozen=True)
class Transcription:
    utterances: int
    failed: int  # could not be read, and were left out
    reused: int = 0  # from a run that did not finish
    unfinished: str | None = None  # the folder, if it is kept so that a rerun tries only those that failed


class _NothingRead(Exception):
    """Raised while writing, so that an earlier output is kept."""


class Destination:
    """Where transcripts go. What cannot or must not be written is refused before any work."""

    def __init__(
        self,
        sources: Sources,
        settings: Settings,
        output: PathLike | None,
        lattices: PathLike | None = None,
        turns: bool = False,
    ) -> None:
        self.output, self._lattices = (None if path is None else Path(path) for path in (output, lattices))

        def inputs() -> Iterator[Path]:
            return itertools.chain(settings.inputs, sources.files())

        if self.output:
            self._lines = writer_for(self.output, sources, turns)
            check_output(self.output, inputs())
        if self._lattices:
            slf.check_destination(self._lattices, (each.id for each in sources), inputs(), output)

    def drafts(self, folder: Path) -> tuple[Path, Path]:
        assert self.output
        return folder / self.output.name, folder / _LATTICE_DRAFT

    def write(
        self,
        transcripts: Iterable[Transcript],
        each: Callable[[Transcript], None],
        folder: Path | None = None,
    ) -> int:
        """Write those that could be read, and return how many could not. Drafts grow in `folder`."""
        counts: collections.Counter[bool] = collections.Counter()

        def readable() -> Iterator[Transcript]:
            for transcript in transcripts:
                each(transcript)
                counts[bool(transcript.error)] += 1
                if not transcript.error:
                    yield transcript
            if not counts[False]:
                raise _NothingRead

        draft, lattice_draft = self.drafts(folder) if folder else (None, None)
        results = readable()
        if self._lattices:
            # A draft is moved into place, which works within one file system only.
            beside = self.output and self._lattices.resolve().parent == self.output.resolve().parent
            results = slf.writing_lattices(results, self._lattices, lattice_draft if beside else None)
        with contextlib.suppress(_NothingRead):
            if self.output:
                write_lines(self._lines(results), self.output, draft)
            else:
                collections.deque(results, 0)
        return counts[True]


def transcribe_files(
    audio: Audio,
    output: PathLike | None = None,
    *,
    model: PathLike = DEFAULT_MODEL,
    nbest: int = 1,
    lattices: PathLike | None = None,
    columns: Sequence[str] | None = None,
    scheduler: Any = None,
    diarize: "bool | Diarizer" = False,
    on_transcript: Callable[[Transcript], None] = warn_if_failed,
    progress: Progress | None = None,
    **settings: Any,
) -> Transcription:
    """Transcribe audio files, folders and manifests. Further keyword arguments are `Settings`.

    `scheduler` is a Dask scheduler's address or file, or a client. `on_transcript` gets each one, in order.
    With `diarize`, each transcript is one speaker's turn.
    """
    sources, chosen = as_sources(audio, columns), Settings(model, **settings)
    destination = Destination(sources, chosen, output, lattices, bool(diarize))
    if diarize and (nbest > 1 or lattices is not None):
        raise InputError(
            "n-best lists and lattices are of whole utterances, so they cannot be cut by speaker"
        )
    if diarize:
        from afterword.voice import attribution, diarization

        diarizer = diarization.Diarizer(device=chosen.device) if diarize is True else diarize
        if not isinstance(diarizer, diarization.Diarizer):
            raise InputError("diarize must be True, or such as aw.Diarizer(speakers=2)")
        if destination.output:
            check_output(destination.output, diarizer.inputs)
    job = Job(chosen, nbest, lattices is not None, examples=list(sources.languages.values()))
    runner, store, finished = Runner(job, progress or Progress()), None, False
    with connected(scheduler) as cluster:
        if destination.output and len(sources) > 1:
            store = Store(unfinished_beside(destination.output))
        try:
            outcomes = runner.outcomes([sources], "Transcribing", store, cluster)
            transcripts: Iterable[Transcript] = (each.transcript for each in outcomes)
            if diarize:
                transcripts = attribution.by_speaker(transcripts, sources, diarizer)
            failed = destination.write(transcripts, on_transcript, store.folder if store else None)
            finished = not failed
        finally:
            if store:
                with contextlib.closing(store):
                    if finished or not store.has_work:
                        store.remove(*destination.drafts(store.folder))
    kept = str(store.folder) if store and failed and store.folder.exists() else None
    return Transcription(len(sources), failed, runner.reused, kept)
