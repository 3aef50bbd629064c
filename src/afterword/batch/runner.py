"""Outcomes in the utterances' order, from finished work where there is any."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future

from afterword.batch.cluster import Cluster, Reply, portable
from afterword.batch.keys import fingerprint, key_of
from afterword.batch.outcomes import Outcome, unpacked
from afterword.batch.shards import Job, Shard, claimed_seconds, prepare, shards_of, transcribe_shard
from afterword.batch.store import Store, Stored
from afterword.errors import warn
from afterword.progress import Progress
from afterword.recognizer import Recognizer
from afterword.records import Utterance, Utterances
from afterword.search.pruning import check_nbest

_MOST_TO_MEASURE = 5000  # utterances; with more, progress counts them, as their length takes too long to find
_WAITING_PER_RUNNING = 16  # shards that may finish behind a slow one


class Runner:
    """One recognizer's work. Its model is loaded only if some audio is new, and only where that is heard."""

    def __init__(self, job: Job, progress: Progress) -> None:
        check_nbest(job.nbest)
        self.recipe = job.settings.recipe()
        self.reused = 0
        self._job, self._progress = job, progress
        self._recognizer: Recognizer | None = None
        self._by_seconds = False

    @functools.cached_property
    def identity(self) -> str:
        return fingerprint(self._job.settings, self.recipe)

    def outcomes(
        self, parts: Sequence[Utterances], task: str, store: Store | None, cluster: Cluster | None
    ) -> Iterator[Outcome]:
        """No shard holds utterances of two parts, so a part's results do not depend on the others."""
        job = store and (self.identity, self._job.nbest, self._job.lattices)

        def look_up(utterance: Utterance) -> tuple[bytes, Stored | None]:
            return (key := key_of(utterance, job), store.get(key)) if store else (b"", None)

        self._begin(parts, task)
        shards = map(self._counted, itertools.chain.from_iterable(shards_of(part, look_up) for part in parts))
        try:
            for shard in self._spread(shards, store, cluster) if cluster else self._here(shards, store):
                for utterance, stored in zip(shard.utterances, shard.results, strict=True):
                    outcome = unpacked(stored.data, utterance)
                    for message in outcome.warnings:
                        warn(message)
                    if self._by_seconds and not shard.seconds:
                        self._progress.advance(outcome.seconds)
                    yield outcome
        finally:
            self._recognizer = None  # room for the next model

    def _begin(self, parts: Sequence[Utterances], task: str) -> None:
        size = sum(map(len, parts))
        self._by_seconds = size <= _MOST_TO_MEASURE
        if self._by_seconds:
            self._progress.begin(task, sum(claimed_seconds(each) for part in parts for each in part))
        else:
            self._progress.begin_counting(task, size, "utterance")

    def _counted(self, shard: Shard) -> Shard:
        self.reused += len(shard.results)
        if not self._by_seconds:
            self._progress.advance(len(shard.results))
        return shard

    def _here(self, shards: Iterable[Shard], store: Store | None) -> Iterator[Shard]:
        for shard in shards:
            if not shard.results:
                if not self._recognizer:
                    self._recognizer = Recognizer.of(self._job.settings, self.recipe)
                    prepare(self._recognizer, self._job, shard.utterances[0])
                shown = self._progress if self._by_seconds else Progress()
                _keep(shard, transcribe_shard(self._recognizer, self._job, shard, shown), store)
                self._progress.advance(0 if self._by_seconds else len(shard.results))
            yield shard

    def _spread(self, shards: Iterator[Shard], store: Store | None, cluster: Cluster) -> Iterator[Shard]:
        """Shards are stored as they finish, in any order, and yielded in their own."""
        job = portable(self._job)
        waiting: collections.deque[Shard] = collections.deque()
        running: dict[Future[Reply], Shard] = {}

        def collect(futures: Iterable[Future[Reply]]) -> Iterator[Shard]:
            # Failures come last, so that what finished beside them is kept.
            for future in sorted(futures, key=lambda each: each.cancelled() or bool(each.exception())):
                shard = running.pop(future)
                _keep(shard, cluster.results(future, shard), store)
                self._progress.advance(sum(shard.seconds) if self._by_seconds else len(shard.results))
            while waiting and waiting[0].results:
                yield waiting.popleft()

        try:
            width = cluster.width
            for shard in shards:
                waiting.append(shard)
                if not shard.results:
                    running[cluster.submit(job, self.identity, shard)] = shard
                yield from collect([future for future in running if future.done()])
                while len(running) >= width or len(waiting) >= _WAITING_PER_RUNNING * width:
                    yield from collect(cluster.finished(running))
                    width = cluster.width
            while running:
                yield from collect(cluster.finished(running))
        finally:
            for future in running:
                future.cancel()


def _keep(shard: Shard, results: list[Stored], store: Store | None) -> None:
    shard.results = results
    if store:
        store.put(zip(shard.keys, results, strict=True))
