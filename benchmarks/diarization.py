"""DER on conversations spliced from LibriSpeech speakers, and on real meetings. The argument is the split."""

import sys
import time

import numpy as np
from common import CACHE, DATA, rows_of, table

import afterword as aw
from afterword.audio.pauses import runs
from afterword.audio.reading import duration, read_blocks
from afterword.audio.writing import write_audio
from afterword.grouping import rows_by
from afterword.models.vad import speech_probabilities
from afterword.records import Turn
from afterword.voice.diarization import Diarization, rttm_lines

RATE = 16_000


def pieces(row, short):
    """An utterance whole, or cut at its pauses into parts of a second or more."""
    samples, cuts = np.concatenate(list(read_blocks(DATA / "librispeech" / row["audio"], RATE))), [0]
    for first, last in runs(speech_probabilities(samples, RATE) < 0.5) if short else ():
        if cuts[-1] + RATE < (cut := (first + last) * 256) < len(samples) - RATE and last - first > 1:
            cuts.append(cut)
    return np.split(samples, cuts[1:])


def splice(rows, speakers, short, random):
    """Speakers take turns at random, with any of their chapters, for two to six minutes."""
    by_speaker = rows_by(row["speaker"] for row in rows)
    while True:
        waiting = {
            who: [piece for i in random.permutation(by_speaker[who])[:20] for piece in pieces(rows[i], short)]
            for who in random.choice(list(by_speaker), speakers, replace=False)
        }
        parts, turns, end, seconds = [], [], 0, random.uniform(120, 340)
        while end < seconds and (
            able := [who for who in waiting if waiting[who] and (not turns or who != turns[-1].speaker)]
        ):
            who = random.choice(able)
            parts += [
                waiting[who].pop(),
                np.zeros(int(random.uniform(0, 0.3 if short else 0.8) * RATE), np.float32),
            ]
            turns.append(Turn(end, end + len(parts[-2]) / RATE, str(who)))
            end += sum(map(len, parts[-2:])) / RATE
        if end >= 120 and len({turn.speaker for turn in turns}) == speakers:
            return parts, turns


def conversations(split, short, each):
    folder = CACHE / f"conversations.{split}.{'short' if short else 'long'}"
    if not (folder / "reference.rttm").exists():
        rows, random, references = (
            rows_of(DATA / "librispeech" / f"{split}.jsonl"),
            np.random.default_rng(0),
            [],
        )
        for i, speakers in enumerate([2, 3, 4, 5, 6] * each):
            parts, turns = splice(rows, speakers, short, random)
            write_audio(parts, RATE, folder / f"{i:02}.wav")
            references.append(Diarization(f"{i:02}", tuple(turns)))
        (folder / "reference.rttm").write_text("".join(rttm_lines(references)))
    return folder, folder / "reference.rttm"


def meetings():
    CACHE.mkdir(parents=True, exist_ok=True)
    (CACHE / "ami.rttm").write_text(
        "".join(path.read_text() for path in sorted((DATA / "meetings").glob("*.rttm")))
    )
    return DATA / "meetings", CACHE / "ami.rttm"


def measure(folder, reference):
    start = time.perf_counter()
    found = aw.diarize(folder, CACHE / "found.rttm")
    seconds = time.perf_counter() - start
    score = aw.score_files(reference, CACHE / "found.rttm", collar=0.25, by=["recording"])
    pairs = {(line.split()[1], line.split()[7]) for line in reference.read_text().splitlines()}
    counts = rows_by(name for name, _ in pairs)
    audio = sum(duration(path, None, None) for path in folder.iterdir() if path.suffix != ".rttm")
    return [
        f"{len(found)}, {audio / 60:.0f} min",
        *(f"{rate:.1%}" for rate in (score.der, score.missed, score.false_alarm, score.confusion)),
        f"{max(each.der for each in score.groups['recording'].values()):.0%}",
        sum(len(each.speakers) == len(counts[each.id]) for each in found),
        round(audio / seconds),
    ]


if __name__ == "__main__":
    split = sys.argv[1] if sys.argv[1:] else "eval"
    aw.diarize(DATA / "meetings" / "trn00.opus")
    sets = {
        "Whole utterances as turns": conversations(split, False, 4),
        "Turns cut at every pause": conversations(split, True, 2),
        "AMI excerpts": meetings(),
    }
    headings = [
        "Set",
        "Recordings",
        "DER",
        "Missed",
        "False alarm",
        "Confusion",
        "Worst",
        "Count right",
        "RTFx",
    ]
    table(headings, [[name, *measure(*files)] for name, files in sets.items()])
