"""Who spoke when: speech detection, a vector for each window, and clustering."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from afterword.audio.pauses import FRAME_SECONDS, Stretch, runs, spoken_frames
from afterword.errors import InputError, counted, warn, warn_if_failed
from afterword.formats.files import PathLike, check_output, files_in, plain_suffix
from afterword.formats.ids import name_by_audio
from afterword.formats.manifest import recording_of
from afterword.formats.sources import Audio, as_sources
from afterword.formats.transcripts import write_lines
from afterword.grouping import rows_by
from afterword.models import RESEMBLYZER
from afterword.models.speakers import SpeakerEncoder, Vectors, load_encoder
from afterword.progress import Progress
from afterword.records import Turn, Utterance
from afterword.voice.clustering import MAX_SPEAKERS, SAME_VOICE, Labels, cluster
from afterword.voice.embedding import embed_in_groups, in_parts
from afterword.voice.hearing import collected, speech_of, window_starts
from afterword.voice.matching import Matcher
from afterword.voice.prints import VoicePrints
from afterword.voice.speakers import IDENTIFY_FALSE_ACCEPT, as_prints, encoder_of

# [windows, 3]: where each one's share of the speech starts and ends, and its length
Windows = NDArray[np.float64]

_WINDOW_SECONDS, _HOP_SECONDS = 1.6, 0.8
_SHORTEST_PAUSE, _SHORTEST_SPEECH, _MARGIN = 6, 5, 2  # in the detector's frames
_EDGE_SECONDS = 0.1  # added to each end of a turn
_WITHIN_A_TURN_SECONDS = 1.0  # a longer pause ends it


@dataclass(frozen=True)
class Diarization:
    id: str
    turns: tuple[Turn, ...]  # in seconds from the start of the file
    error: str | None = None

    @property
    def speakers(self) -> list[str]:
        return list(dict.fromkeys(turn.speaker for turn in self.turns))


class Diarizer:
    def __init__(
        self,
        speakers: int | None = None,
        *,
        prints: VoicePrints | PathLike | None = None,
        threshold: float | None = None,
        model: PathLike | SpeakerEncoder | None = None,
        device: str = "auto",
    ) -> None:
        """`prints` name those who are enrolled. Voices whose cosine reaches `threshold` count as one."""
        if speakers is not None and not 1 <= speakers <= MAX_SPEAKERS:
            raise InputError(f"the number of speakers must be from 1 to {MAX_SPEAKERS}, not {speakers}")
        if threshold is not None and (speakers or not 0 < threshold < 1):
            raise InputError(
                "the threshold is a cosine between 0 and 1, for when the number of speakers is not given"
            )
        self._speakers, self._same_voice = speakers, threshold or SAME_VOICE
        self.inputs = files_in([prints])
        known = None if prints is None else as_prints(prints)
        self._matcher = known and Matcher(known, IDENTIFY_FALSE_ACCEPT, None, searched=True)
        self._encoder = (
            encoder_of(known, model, device) if known else load_encoder(model or RESEMBLYZER, device)
        )

    def recordings(
        self, groups: dict[str, list[Utterance]], progress: Progress | None
    ) -> Iterator[Diarization]:
        """Diarize each group of stretches of one file. Those that cannot be read come first, apart."""
        everything = [each for group in groups.values() for each in group]
        measure = functools.partial(_windows, self._encoder)
        heard = speech_of(everything, self._encoder.rate, measure, "Finding who speaks when", progress)
        for name, group in groups.items():
            rows = list(itertools.islice(heard, len(group)))
            parts = [
                (w + np.array([1, 1, 0]) * (u.start or 0), v)
                for u, found, _ in rows
                for w, v in found
                if len(w)
            ]
            failed = [Diarization(utterance.id, (), error) for utterance, _, error in rows if error]
            yield from failed
            if len(failed) < len(rows):
                yield Diarization(name, self._turns(name, parts) if parts else ())

    def _turns(self, name: str, parts: Sequence[tuple[Windows, Vectors]]) -> tuple[Turn, ...]:
        windows, vectors = (np.concatenate(each) for each in zip(*parts, strict=True))
        order = windows[:, 0].argsort(kind="stable")
        (starts, ends, lengths), vectors = windows[order].T, vectors[order]
        after_pause = np.append(True, starts[1:] > ends[:-1] + 1e-6)
        labels = cluster(
            vectors, lengths / _WINDOW_SECONDS, ends - starts, after_pause, self._speakers, self._same_voice
        )
        if self._speakers and (found := labels.max() + 1) < self._speakers:
            warn(f"{name!r} has speech enough for only {counted(int(found), 'speaker')}.")
        names, turns = self._names(vectors, labels), list[Turn]()
        for start, end, label in zip(starts.tolist(), ends.tolist(), labels.tolist(), strict=True):
            if (
                turns
                and turns[-1].speaker == names[label]
                and start - turns[-1].end <= _WITHIN_A_TURN_SECONDS
            ):
                turns[-1] = turns[-1]._replace(end=max(end, turns[-1].end))
            else:
                turns.append(Turn(start, end, names[label]))
        return tuple(turn._replace(start=round(turn.start, 3), end=round(turn.end, 3)) for turn in turns)

    def _names(self, vectors: Vectors, labels: Labels) -> dict[int, str]:
        """Number the voices as they come. An enrolled name goes to the one voice that fits it best."""
        rows, names = rows_by(labels.tolist()), dict[int, str]()
        if matcher := self._matcher:
            margins = np.array(
                [matcher.scores(in_parts(vectors[each], len(each) * _HOP_SECONDS)) for each in rows.values()]
            )
            margins -= matcher.thresholds
            while margins.max() >= 0:
                voice, person = np.unravel_index(margins.argmax(), margins.shape)
                names[list(rows)[voice]] = matcher.names[person]
                margins[voice] = margins[:, person] = -np.inf
        numbered = (
            name
            for n in itertools.count(1)
            if (name := f"speaker{n}") not in (matcher.names if matcher else ())
        )
        return {label: names.get(label) or next(numbered) for label in rows}


def diarize(
    audio: Audio,
    output: PathLike | None = None,
    *,
    speakers: int | None = None,
    prints: VoicePrints | PathLike | None = None,
    threshold: float | None = None,
    model: PathLike | SpeakerEncoder | None = None,
    device: str = "auto",
    on_result: Callable[[Diarization], None] = warn_if_failed,
    progress: Progress | None = None,
) -> list[Diarization]:
    """Find who speaks when in each recording, and write any `output` as RTTM."""
    sources = as_sources(audio)
    if output is not None:
        if plain_suffix(Path(output)) != ".rttm":
            raise InputError("is to hold who spoke when. End the name in .rttm", output)
        check_output(Path(output), [*sources.files(), *files_in([prints])])
    diarizer = Diarizer(speakers, prints=prints, threshold=threshold, model=model, device=device)
    results = collected(diarizer.recordings(by_recording(sources), progress), on_result)
    if output is not None and not all(each.error for each in results):
        write_lines(rttm_lines(results), Path(output))
    return results


def by_recording(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    """Stretches of one file go together under its name, so that a label means one voice all through it."""
    listed = list(utterances)
    rows = rows_by(each.id if each.start is None else each.audio for each in listed).values()
    groups = [[listed[i] for i in each] for each in rows]
    ids = [recording_of(group[0]) or "" for group in groups]
    if "" in ids or len(set(ids)) < len(ids):
        ids = [group[0].id if group[0].start is None else "" for group in groups]
    names = name_by_audio(ids, [group[0].audio for group in groups], [None] * len(groups))
    return dict(zip(names, groups, strict=True))


def rttm_lines(results: Iterable[Diarization]) -> Iterator[str]:
    for result in results:
        for start, end, speaker in result.turns:
            name, who = (re.sub(r"\s", "_", each) for each in (result.id, speaker))
            yield f"SPEAKER {name} 1 {start:.3f} {end - start:.3f} <NA> <NA> {who} <NA> <NA>\n"


def _windows(encoder: SpeakerEncoder, stretches: Sequence[Stretch]) -> list[tuple[Windows, Vectors]]:
    rate, placed, groups = encoder.rate, [], []
    size, hop, edge = (round(each * rate) for each in (_WINDOW_SECONDS, _HOP_SECONDS, _EDGE_SECONDS))
    for stretch in stretches:
        rows, clips, regions = list[tuple[float, float, int]](), [], _regions(stretch, rate)
        halfway = [0, *((a[1] + b[0]) // 2 for a, b in itertools.pairwise(regions)), len(stretch.samples)]
        for i, (first, last) in enumerate(regions):
            starts, length = first + np.array(window_starts(last - first, size, hop)), min(size, last - first)
            between = (starts[1:] + starts[:-1] + length) / 2
            cuts = stretch.start + np.array(
                [max(first - edge, halfway[i] + 1), *between, min(last + edge, halfway[i + 1])]
            )
            rows += [(start, end, length) for start, end in itertools.pairwise(cuts)]
            clips += [stretch.samples[start : start + length] for start in starts]
        placed.append(np.array(rows).reshape(-1, 3) / rate)
        groups.append(clips)
    return list(zip(placed, embed_in_groups(encoder, groups), strict=True))


def _regions(stretch: Stretch, rate: int) -> list[tuple[int, int]]:
    """Return where the speech is, in samples."""
    spoken, hop = np.zeros(len(stretch.speech), np.bool_), round(FRAME_SECONDS * rate)
    spoken[spoken_frames(stretch.speech)] = True
    for first, last in runs(~spoken):
        spoken[first:last] = first > 0 and last < len(spoken) and last - first < _SHORTEST_PAUSE
    return [
        (max(0, first - _MARGIN) * hop, min(len(stretch.samples), (last + _MARGIN) * hop))
        for first, last in runs(spoken).tolist()
        if last - first >= _SHORTEST_SPEECH
    ]
