"""From audio files to text, with an LM and each utterance's list, beside faster-whisper and transformers."""

import functools
import itertools
import sys
import warnings

import numpy as np
import torch
import transformers
from common import DATA, TDT, WHISPER, books_lm, cached, race, table

import afterword as aw
from afterword.audio.reading import read_blocks
from afterword.formats.manifest import read_manifest

EVAL = [
    row for row in read_manifest(DATA / "librispeech" / "eval.biasing.jsonl") if row.columns["duration"] < 30
]
QUICK = "quick" in sys.argv  # for a slow CPU
INPUTS = {"Many utterances": EVAL[:: 50 if QUICK else 10], "One utterance": EVAL[1:2]}
BATCH = 8


def samples_of(row):
    return np.concatenate(list(read_blocks(row.audio, 16000)))


def ours(name, **options):
    recognizer = aw.Recognizer.load(name, lm=books_lm(), language="en", device="cpu", **options)
    return lambda rows: [each.text for each in recognizer.transcribe(rows)]


def faster_whisper():
    """Its fastest settings: no timestamps, no VAD and no second try at a higher temperature."""
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    converter = TransformersConverter(WHISPER, copy_files=["tokenizer.json", "preprocessor_config.json"])
    folder = cached("whisper-base-ct2", lambda path: converter.convert(str(path), quantization="int8"))
    model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=torch.get_num_threads())
    options = {"language": "en", "beam_size": 5, "temperature": 0, "without_timestamps": True}

    def one_by_one(rows):
        return [
            "".join(each.text for each in model.transcribe(samples_of(row), **options)[0]) for row in rows
        ]

    def batched(rows):
        clips = [samples_of(row) for row in rows]
        edges = np.cumsum([0, *map(len, clips)]) / 16000
        spans = [{"start": start, "end": end} for start, end in itertools.pairwise(edges)]
        pipeline = BatchedInferencePipeline(model)
        found, _ = pipeline.transcribe(
            np.concatenate(clips), clip_timestamps=spans, batch_size=BATCH, **options
        )
        return [each.text for each in found]

    return {"faster-whisper int8, beam 5": one_by_one, "faster-whisper int8, beam 5, batched": batched}


def transformers_greedy():
    """In Afterword's precision, with batches sorted by length."""
    dtype = aw.Recognizer.load(WHISPER, device="cpu").model.dtype
    model = transformers.AutoModelForTDT.from_pretrained(TDT, dtype=dtype)
    processor = transformers.AutoProcessor.from_pretrained(TDT)

    def run(rows, size):
        clips, texts = [samples_of(row) for row in rows], {}
        order = sorted(range(len(clips)), key=lambda i: len(clips[i]))
        for batch in (order[i : i + size] for i in range(0, len(order), size)):
            inputs = processor([clips[i] for i in batch], sampling_rate=16000).to(dtype=dtype)
            with torch.inference_mode():
                output = model.generate(**inputs)
            texts |= zip(batch, processor.decode(output.sequences, skip_special_tokens=True), strict=True)
        return [texts[i] for i in range(len(clips))]

    return {
        f"transformers, greedy, batches of {size}": functools.partial(run, size=size) for size in (4, BATCH)
    }


def compare(systems):
    for run in systems.values():
        run(EVAL[1:2] if QUICK else EVAL[:2])
    for title, rows in INPUTS.items():
        seconds = sum(row.columns["duration"] for row in rows)
        results = race(
            {name: functools.partial(run, rows) for name, run in systems.items()},
            1 if QUICK else 3 if len(rows) > 1 else 7,
        )
        print(f"{title}, {seconds:.0f} s")
        table(
            ["System", "WER", "RTFx"],
            [
                [
                    name,
                    f"{aw.score([row.text for row in rows], texts, normalizer='english').wer:.2%}",
                    f"{seconds / time:.1f}",
                ]
                for name, (texts, time) in results.items()
            ],
        )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Using the model-agnostic")
    if "tdt" not in sys.argv:
        compare(
            {
                "Afterword, beam 5": ours(WHISPER, beam=5),
                "Afterword, beam 8": ours(WHISPER),
                **faster_whisper(),
            }
        )
    if "whisper" not in sys.argv:
        compare({"Afterword, beam 5": ours(TDT), **transformers_greedy()})
