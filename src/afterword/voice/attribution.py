"""Giving a transcript's words to speakers."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from afterword.formats.manifest import COLUMNS
from afterword.formats.tables import column_key
from afterword.records import Hypothesis, Scores, Transcript, Turn, Utterances, Word
from afterword.text.prose import ends_sentence
from afterword.text.scripts import join_words
from afterword.voice.diarization import Diarizer, by_recording

_REPLACED = {
    alias for name in ("speaker", "start", "end", "duration", "recording", "nbest") for alias in COLUMNS[name]
}
_NO_SCORES = Scores(float("nan"), 0, 0, 0, 0, 0, 0)
_NEAR_SECONDS = 0.5  # word times and turns can be this far apart, so a change moves to the best gap within it
_SENTENCE_SECONDS = 0.4  # what a sentence's end counts for beside a pause
_WORD_SECONDS = 0.4  # some models stretch a word over the pause after it


def by_speaker(
    transcripts: Iterable[Transcript], utterances: Utterances, diarizer: Diarizer
) -> Iterator[Transcript]:
    """Yield a transcript for each turn. Each recording is diarized when its first transcript comes."""
    groups = by_recording(utterances)
    names = {each.id: name for name, group in groups.items() for each in group}
    found = {}
    for transcript in transcripts:
        if transcript.error:
            yield transcript
            continue
        name = names[transcript.id]
        if name not in found:
            *_, found[name] = diarizer.recordings({name: groups[name]}, None)
        result = found.pop(name) if transcript.id == groups[name][-1].id else found[name]
        yield from (
            [Transcript(transcript.utterance, None, result.error)]
            if result.error
            else _turns(transcript, name, result.turns)
        )


def speaker_runs(words: Sequence[Word], turns: Sequence[Turn]) -> list[tuple[str, slice]]:
    """Cut words where the speaker changes. With no turns, they are all one speaker's."""
    if not turns:
        return [("speaker1", slice(0, len(words)))]
    ends = [min(word.end, word.start + _WORD_SECONDS) for word in words]
    middles = list(
        itertools.accumulate(((word.start + end) / 2 for word, end in zip(words, ends, strict=True)), max)
    )

    def gap_before(i: int) -> float:
        return max(0, words[i].start - ends[i - 1]) + _SENTENCE_SECONDS * ends_sentence(words[i - 1].word)

    speakers, cuts = [turns[0].speaker], [0]
    for before, after in itertools.pairwise(turns):
        if before.speaker != after.speaker:
            time = (before.end + after.start) / 2
            reach = min(_NEAR_SECONDS, (before.end - before.start) / 2, (after.end - after.start) / 2)
            first, cut, last = (bisect.bisect(middles, time + side * reach) for side in (-1, 0, 1))
            if 0 < cut < len(words):
                cut = max(
                    range(max(1, first), min(last + 1, len(words))),
                    key=lambda i: (gap_before(i), -abs(i - cut)),
                )
            speakers.append(after.speaker)
            cuts.append(max(cut, cuts[-1]))
    runs: list[tuple[str, slice]] = []
    for speaker, (first, last) in zip(speakers, itertools.pairwise([*cuts, len(words)]), strict=True):
        if first < last:
            start = runs.pop()[1].start if runs and runs[-1][0] == speaker else first
            runs.append((speaker, slice(start, last)))
    return runs or [(speakers[0], slice(0, 0))]


def _turns(transcript: Transcript, recording: str, turns: Sequence[Turn]) -> Iterator[Transcript]:
    utterance, best = transcript.utterance, transcript.hypothesis
    assert best
    kept = {name: cell for name, cell in utterance.columns.items() if column_key(name) not in _REPLACED}
    if not best.words:  # the recording still has a row, so that it is scored as heard
        times = {"start": utterance.start or 0} | ({"end": utterance.end} if utterance.end else {})
        yield Transcript(
            replace(utterance, speaker=None, columns=kept | {"recording": recording} | times),
            best._replace(scores=_NO_SCORES),
        )
        return
    for n, (speaker, part) in enumerate(speaker_runs(best.words, turns), 1):
        words = best.words[part]
        start, end = words[0].start, round(max(words[-1].end, words[0].start + 0.01), 3)
        columns = kept | {"recording": recording, "speaker": speaker, "start": start, "end": end}
        said = Hypothesis(
            join_words(word.word for word in words),
            words,
            _NO_SCORES,
            (),
            best.evidence[part],
            best.calibrated,
        )
        yield Transcript(
            replace(
                utterance, id=f"{utterance.id}-{n:04}", speaker=speaker, start=start, end=end, columns=columns
            ),
            said,
        )
