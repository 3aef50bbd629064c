"""The folder beside the output that lets a killed run go on."""

import contextlib
import hashlib
import io
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword import __version__
from afterword.audio import Samples
from afterword.batch.keys import digest, key_of
from afterword.batch.store import Store, Stored, unfinished_beside
from afterword.errors import InputError, holding_warnings
from afterword.progress import Progress
from afterword.records import Transcript, Utterance
from afterword.threads import slices

if TYPE_CHECKING:
    from afterword.models.encodings import EncoderModel
    from afterword.recognizer import Recognizer

_MOST_FRAME_BYTES = 20 << 30
_AT_ONCE = 64  # utterances, which a kill loses


class Written(NamedTuple):
    """What is kept of a transcript."""

    text: str
    confidence: float  # its words' mean


class Work:
    def __init__(self, store: Store) -> None:
        self._store, self.files = store, store.folder / "files"
        held = sum(path.stat().st_size for path in store.folder.iterdir())
        self._room = min(_MOST_FRAME_BYTES - held, shutil.disk_usage(store.folder).free // 2)

    def path(self, kind: str, *identity: object) -> Path:
        """Name a file or folder by all that goes into it."""
        return self.files / f"{kind}-{digest(__version__, *identity).hex()}"

    def keep_frames(
        self, model: "EncoderModel", identity: object, precision: Callable[[], Any] = contextlib.nullcontext
    ) -> None:
        """Have a model whose encoder is frozen run it once for each clip, while there is room on the disk."""
        encode, prefix = model.frames_of, digest(__version__, identity, str(model.dtype), model.device.type)

        def frames_of(clips: list[Samples]) -> list[NDArray[Any]]:
            keys = [hashlib.sha256(prefix + clip.tobytes()).digest() for clip in clips]
            found = {key: np.load(io.BytesIO(row.data)) for key in keys if (row := self._store.get(key))}
            if new := {key: clip for key, clip in zip(keys, clips, strict=True) if key not in found}:
                with precision():
                    found |= zip(new, encode(list(new.values())), strict=True)
                self._room -= sum(found[key].nbytes for key in new)
                if self._room > 0:
                    self._store.put((key, Stored(_as_bytes(found[key]), False)) for key in new)
            return [found[key] for key in keys]

        model.frames_of = frames_of  # type: ignore[method-assign]

    def transcribe(
        self,
        load: Callable[[], "Recognizer"],
        identity: object,
        utterances: Sequence[Utterance],
        task: str,
        progress: Progress,
    ) -> list[Written]:
        """Transcribe what no earlier run has. `identity` must change whenever the recognizer does."""
        keys = [key_of(each, (__version__, identity)) for each in utterances]
        found = {key: Written(*json.loads(row.data)) for key in keys if (row := self._store.get(key))}
        if new := [(key, each) for key, each in zip(keys, utterances, strict=True) if key not in found]:
            recognizer = load()
            progress.begin_counting(task, len(new), "utterance")
            for part in (dict(new[each]) for each in slices(len(new), _AT_ONCE)):
                found |= zip(part, map(written, transcripts_of(recognizer, list(part.values()))), strict=True)
                self._store.put((key, Stored(json.dumps(found[key]).encode(), False)) for key in part)
                progress.advance(len(part))
        return [found[key] for key in keys]


@contextlib.contextmanager
def working_towards(output: Path) -> Iterator[Work]:
    """The work is deleted once the job is done, and kept if it stops."""
    store, done = Store(unfinished_beside(output)), False
    work = Work(store)
    try:
        yield work
        done = True
    finally:
        with contextlib.closing(store):
            if done or not (store.has_work or work.files.exists()):
                shutil.rmtree(work.files, ignore_errors=True)
                store.remove()


def transcripts_of(
    recognizer: "Recognizer",
    utterances: Sequence[Utterance],
    progress: Progress | None = None,
    task: str = "Transcribing",
) -> list[Transcript]:
    """For audio that has been read before, so its warnings have been given."""
    import torch

    with torch.no_grad(), holding_warnings():
        transcripts = list(recognizer.transcripts(utterances, progress=progress, task=task))
    if error := next(filter(None, (each.error for each in transcripts)), None):
        raise InputError(f"{error}. It could be read before; run again to go on")
    return transcripts


def written(transcript: Transcript) -> Written:
    words = transcript.words
    return Written(transcript.text, sum(word.confidence for word in words) / max(1, len(words)))


def _as_bytes(array: NDArray[Any]) -> bytes:
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()
