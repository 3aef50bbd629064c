"""Wake words: typed phrases, and classifiers trained on synthetic or recorded examples."""

import sys
import time

import numpy as np
from common import CACHE, DATA, PARAKEET, cached, emissions_of, librispeech, table

import afterword as aw
from afterword.audio.conditions import samples_of
from afterword.audio.writing import write_audio
from afterword.formats.manifest import read_manifest
from afterword.search.spotting import PhraseSearch
from afterword.voice.wake.spotting import times_said
from afterword.voice.wake.typed import TypedPhrase

CLIPS = DATA / "wake-words" / "clips.jsonl"
TUNE, EVAL = (DATA / "librispeech" / f"{split}.jsonl" for split in ("tune", "eval"))
PHRASES = ("computer", "jarvis", "smart mirror")
OTHERS = (
    *(
        "alexa",
        "hey siri",
        "okay google",
        "snowboy",
        "view glass",
        "hey doctor",
        "start dictation",
        "hello afterword",
    ),
    *(
        "porcupine",
        "bumblebee",
        "hey mycroft",
        "terminator",
        "athena",
        "wake up",
        "help me now",
        "nurse",
        "echo",
    ),
)


def typed():
    """The model's output is computed once, and searched for each phrase as `wake` searches a file's."""
    labels, clips, said = emissions_of(PARAKEET, CLIPS, "wake")
    _, speech, rows = librispeech(PARAKEET, "eval")
    lines, hours = [], sum(row["duration"] for row in rows) / 3600
    for phrase in (*PHRASES, *OTHERS):
        search = PhraseSearch(labels, labels.index("<pad>"), 0.08, [phrase])
        own = [frames for frames, row in zip(clips, said, strict=True) if row["text"] == phrase]
        others = [
            frames for frames, row in zip(speech, rows, strict=True) if not times_said([phrase], row["text"])
        ]
        hits = np.array(
            [max((spot.score for spot in search.spots(frames, 0.02)), default=0) for frames in own]
        )
        alarms = np.array([spot.score for frames in others for spot in search.spots(frames, 0.02)])
        steps = (TypedPhrase.threshold, 0.1, 0.2, 0.3)
        lines.append(
            [phrase, *(f"{(hits < at).sum() if own else ''} / {(alarms >= at).sum()}" for at in steps)]
        )
    table([f"Misses of 60 / false alarms in {hours:.2f} h", *map(str, steps)], lines)


def streamed(word, utterances):
    """Feed recordings end to end, 0.1 s at a time. Return the detections, and the cores used."""
    samples = np.concatenate([block for each in utterances for block in samples_of(each, word.rate)])
    stream, start = word.stream(), time.process_time()
    found = [each for i in range(0, len(samples), 1600) for each in stream.feed(samples[i : i + 1600])]
    return len(found + stream.finish()), (time.process_time() - start) / (len(samples) / word.rate)


def typed_stream():
    found, _ = streamed(aw.WakeWord("computer"), read_manifest(CLIPS)[:20])
    print(f"As a stream, {found} of the first 20 sayings of computer are found\n")


def row_of(path, clips):
    score = aw.measure_wake_word(aw.WakeWord(path), clips, EVAL)
    return [f"{score.misses} of {score.sayings}", f"{score.false_alarms} in {score.hours:.2f} h"]


def classifiers():
    lines = []
    for phrase in PHRASES:
        start = time.perf_counter()
        path = cached(f"{phrase}.wake", lambda path, p=phrase: aw.train_wake_word(p, path, negatives=TUNE))
        seconds = round(time.perf_counter() - start)
        lines.append([phrase, seconds, *row_of(path, [u for u in read_manifest(CLIPS) if u.text == phrase])])
    table(["Synthetic examples", "Training, s", "Missed", "False alarms"], lines)


def recorded():
    clips = [each for each in read_manifest(CLIPS) if each.text == "jarvis"]
    path = cached(
        "recorded.wake", lambda path: aw.train_wake_word("jarvis", path, negatives=TUNE, examples=clips[:10])
    )
    table(["Ten recorded examples", "Missed", "False alarms"], [["jarvis", *row_of(path, clips[10:])]])


def cost():
    word, noises = aw.WakeWord(CACHE / "computer.wake"), sorted((DATA / "noise").glob("*.opus"))
    sounds = {"Speech without a break": read_manifest(EVAL)[:15]}
    write_audio([np.random.default_rng(0).normal(size=960_000) / 300], 16_000, CACHE / "hiss.wav")
    sounds |= {path.stem: [aw.Utterance(path.stem, path, end=60)] for path in (*noises, CACHE / "hiss.wav")}
    table(
        ["Sound", "Share of a core"],
        [[name, f"{streamed(word, each)[1]:.1%}"] for name, each in sounds.items()],
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("typed", "typed_stream", "classifiers", "recorded", "cost"):
        globals()[name]()
