"""Shards on a Dask cluster, whose scheduler gives a lost worker's shards to the others."""

import concurrent.futures
import contextlib
import ctypes
import gc
import logging
import os
import platform
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.batch.keys import fingerprint
from afterword.batch.outcomes import Outcome, packed
from afterword.batch.shards import Job, Shard, prepare, transcribe_shard
from afterword.batch.store import Stored
from afterword.errors import AfterwordError, InputError, holding_warnings, needs_extra, some, warn
from afterword.lm.model import NgramModel
from afterword.progress import Progress
from afterword.recognizer import Recognizer
from afterword.records import Transcript, Utterance
from afterword.settings import Settings

Reply = tuple[list[Stored], list[str]]  # with the warnings of loading the model

_CONNECT_SECONDS, _CHECK_SECONDS = 20, 5
_LEAST_BACKLOG = 64  # shards; an adaptive cluster grows by the work that waits
_MOST_FATAL = 3
_NAMED = ("model", "lm", "phrases", "vocabulary", "neural_lm", "second_pass")
_MALLOC_OPTIONS = {-1: 512 << 20, -2: 64 << 20, -3: 32 << 20}  # trim threshold, top pad, mmap threshold
_KEPT = "Finished work is kept, so run again to go on"


@contextlib.contextmanager
def connected(scheduler: Any) -> Iterator["Cluster | None"]:
    """`scheduler` is an address, a scheduler file, a Dask client or cluster, or None."""
    if scheduler is None:
        yield None
        return
    with needs_extra("cluster"):
        import distributed
    with contextlib.ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            is_file = isinstance(scheduler, str | os.PathLike) and Path(scheduler).suffix == ".json"
            if is_file and not os.path.isfile(scheduler):
                raise InputError("does not exist. Start the scheduler first", scheduler)
            if isinstance(scheduler, str) and not is_file and ":" not in scheduler:
                raise InputError(
                    "is no scheduler. Give its address, as tcp://host:8786, or its .json file", scheduler
                )
            place = {"scheduler_file": os.fspath(scheduler)} if is_file else {"address": scheduler}
            log = logging.getLogger("distributed.client")  # it answers a lost scheduler with tracebacks
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            try:
                client = distributed.Client(**place, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
                raise InputError(f"has no Dask scheduler that answers ({error})", str(scheduler)) from None
            stack.callback(client.close)
        yield Cluster(client)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._idle = False
        self._fatal = 0  # shards in a row that killed their workers

    @property
    def width(self) -> int:
        """How many shards to have under way."""
        return max(_LEAST_BACKLOG, 2 * self._threads())

    def submit(self, job: Job, identity: str, shard: Shard) -> "Future[Reply]":
        sent = Shard(list(map(_portable_utterance, shard.utterances)), seconds=shard.seconds)
        files = list(filter(os.path.isfile, {each.audio for each in sent.utterances if each.audio}))
        with self._explained(shard):
            future: Future[Reply] = self._executor.submit(transcribe_on_worker, job, identity, sent, files)
        return future

    def finished(self, running: Collection["Future[Reply]"]) -> set["Future[Reply]"]:
        """Wait for one or more."""
        while True:
            done, _ = concurrent.futures.wait(running, _CHECK_SECONDS, concurrent.futures.FIRST_COMPLETED)
            if done:
                return done
            was_idle, self._idle = self._idle, not self._threads()
            if self._idle and not was_idle:
                logging.getLogger("afterword").warning("The cluster has no workers. Waiting for some.")

    def results(self, future: "Future[Reply]", shard: Shard) -> list[Stored]:
        """A shard that kills its workers counts as unreadable, and a rerun tries each file alone."""
        import distributed

        with self._explained(shard):
            self._fatal = self._fatal + 1 if isinstance(future.exception(), distributed.KilledWorker) else 0
            if 0 < self._fatal < _MOST_FATAL:
                lost = (
                    Transcript(u, None, f"{u.audio}: workers died on its shard") for u in shard.utterances
                )
                return [Stored(packed(Outcome(each, 0, 0, "", [])), True) for each in lost]
            results, warnings = future.result()
        for message in warnings:
            warn(message)
        return results

    def _threads(self) -> int:
        with self._explained(None):
            return sum(self._client.nthreads().values())

    @contextlib.contextmanager
    def _explained(self, shard: Shard | None) -> Iterator[None]:
        import distributed

        try:
            yield
        except AfterwordError:
            raise
        except Exception as error:  # whatever a worker raised, or Dask
            if (
                shard is None
                or self._client.status != "running"
                or isinstance(error, concurrent.futures.CancelledError)
            ):
                raise AfterwordError(f"the connection to the scheduler was lost. {_KEPT}") from None
            ids = some([each.id for each in shard.utterances], 3)
            died = isinstance(error, distributed.KilledWorker)
            cause = (
                "workers kept dying, perhaps for want of memory," if died else f"a worker raised {error!r}"
            )
            raise AfterwordError(f"{cause} on the shard with {ids}. {_KEPT}") from None


def portable(job: Job) -> Job:
    """Return a job that means the same in a worker's folder."""

    def named(given: Any) -> Any:
        if isinstance(given, NgramModel):
            if given.path is None:
                raise InputError("workers read an n-gram model from its file. Save it, and give the path")
            given = given.path
        is_here = isinstance(given, str | os.PathLike) and os.path.exists(given)
        return str(Path(given).absolute()) if is_here else given

    settings: Any = job.settings
    changes = {name: named(getattr(settings, name)) for name in _NAMED}
    settings = replace(settings, **changes, rescore_lm=list(map(named, settings.rescore_lm)))
    return job._replace(settings=settings, examples=list(map(_portable_utterance, job.examples)))


def _portable_utterance(utterance: Utterance) -> Utterance:
    """Workers are not sent what they do not need, such as patients' details in other columns."""
    audio = utterance.audio and utterance.audio.absolute()
    return replace(utterance, audio=audio, text=None, speaker=None, keywords=None, columns={})


_loading = threading.Lock()
_loaded: dict[str, Recognizer] = {}  # on a worker: the last one, which its threads share


def transcribe_on_worker(job: Job, identity: str, shard: Shard, files: list[Path]) -> Reply:
    """`files` are the audio that the client can see."""
    for file in files:
        if not os.path.isfile(file):
            raise InputError(f"is not on the worker {platform.node()}. Workers must see the same files", file)
    with _loading, holding_warnings() as warnings:
        is_new = identity not in _loaded
        if is_new:
            _loaded.clear()
            gc.collect()
            _loaded[identity] = _load(job.settings, identity)
        recognizer = _loaded[identity]
        prepare(recognizer, job._replace(timed=job.timed and is_new), shard.utterances[0])
    return transcribe_shard(recognizer, job, shard, Progress()), warnings


def _load(settings: Settings, identity: str) -> Recognizer:
    try:
        with holding_warnings():  # the client read the same files
            recipe = settings.recipe()
    except InputError as error:
        raise InputError(f"on a worker, {error}. Workers must see the same files") from None
    if fingerprint(settings, recipe) != identity:
        raise InputError(
            "a worker has another Afterword, library, model, LM or phrase list than this run began with. "
            "Give all machines the same install and files"
        )
    _keep_freed_memory()
    logging.getLogger("distributed.worker").info("Afterword loads %s", recipe.model)
    return Recognizer.of(settings, recipe)


def _keep_freed_memory() -> None:
    """Dask has glibc return freed memory at once, which costs a model a fifth of its time in page faults."""
    if platform.libc_ver()[0] == "glibc" and os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536":
        for option, size in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)
