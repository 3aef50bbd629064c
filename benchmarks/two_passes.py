"""wav2vec2 with the books 4-gram, rescored by whisper-base: every third utterance, tuned on `tune`."""

import time

from common import DATA, WAV2VEC2, WHISPER, books_lm, librispeech, table

import afterword as aw
from afterword.formats.manifest import read_manifest

STEP = 3


def first_pass(split):
    labels, emissions, _ = librispeech(WAV2VEC2, split)
    utterances = read_manifest(DATA / "librispeech" / f"{split}.jsonl")
    kept = [i for i, each in enumerate(utterances) if each.columns["duration"] < 30][::STEP]
    decoder = aw.CTCDecoder(labels, lm=books_lm(), pruning=aw.Pruning.thorough())
    return list(
        map(
            aw.Transcript,
            (utterances[i] for i in kept),
            decoder.decode_batch([emissions[i] for i in kept], nbest=10),
        )
    )


if __name__ == "__main__":
    dev, test = first_pass("tune"), first_pass("eval")
    untuned = aw.Rescorer(second_pass=WHISPER, language="en")
    tuned = untuned.tune(dev, [each.utterance.text for each in dev])
    start = time.perf_counter()
    measured = untuned.measure(test)
    speed = sum(each.utterance.columns["duration"] for each in test) / (time.perf_counter() - start)
    print(f"{len(test)} utterances; the second pass runs at {speed:.1f} RTFx; {tuned.weights}")
    said, speakers, rows = (
        [each.utterance.text for each in test],
        [each.utterance.speaker for each in test],
        [],
    )
    for name, found in (
        ("First pass", test),
        ("Untuned", untuned.choose(measured)),
        ("Tuned", tuned.choose(measured)),
    ):
        result = aw.compare(
            said, *([each.text for each in side] for side in (test, found)), speakers=speakers, language="en"
        )
        rows.append(
            [
                name,
                f"{100 * result.systems[1].wer:.2f}",
                f"{100 * result.interval.low:+.2f} to {100 * result.interval.high:+.2f}",
            ]
        )
    table(["System", "WER", "95% interval of the change"], rows)
