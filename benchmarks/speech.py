"""Synthesis beside Piper's own loop, round-trip WER, and language detection beside transformers."""

import functools
import json
import random
import shutil
import sys
import time
import wave

import numpy as np
from common import CACHE, DATA, cached, race, rows_of, table
from piper_tts import PiperVoice

import afterword as aw
from afterword.audio.reading import read_blocks
from afterword.models import DEFAULT_LANGUAGE_DETECTOR, DEFAULT_VOICE
from afterword.models.piper import Voice
from afterword.text.english.written import MONTHS
from afterword.voice.wake.training import USUAL_VOICES

# Model-written, and filled in at random.
TEMPLATES = (
    "Your appointment is on {month} {day}, {year} at {hour}:{minute} p.m.",
    "Take {dose} mg twice a day for {few} days.",
    "The invoice of ${dollars:,}.{minute} was paid on {month} {day}.",
    "Dr. Smith has seen {many} patients since {year}.",
    "Sales rose by {few}.{digit}% in the 3rd quarter of {year}.",
    "The train leaves at {hour}:{minute} a.m. from platform {few}.",
    "She was born on {year}-0{digit}-{two} and weighs {weight} kg.",
    "About {dollars:,} people live within {weight} km of the river.",
    "His blood pressure was {high}/{weight} on the {day}th of {month}.",
    "We sold {many} tickets at £{day} each.",
)


def sentences(count):
    draw = random.Random(0)
    ranges = {
        "day": (4, 20),
        "year": (1950, 2030),
        "hour": (1, 11),
        "minute": (10, 59),
        "few": (2, 14),
        "two": (10, 28),
    }
    ranges |= {
        "dollars": (1000, 9999),
        "many": (100, 999),
        "digit": (1, 9),
        "weight": (60, 95),
        "high": (105, 160),
    }
    for i in range(count):
        figures = {name: draw.randint(*limits) for name, limits in ranges.items()}
        dose, month = draw.choice([5, 20, 75, 250, 500, 1500]), draw.choice(MONTHS).title()
        yield TEMPLATES[i % len(TEMPLATES)].format(dose=dose, month=month, **figures)


@functools.cache
def voice_file():
    return Voice(DEFAULT_VOICE, 1).files[0]


def plain_piper(texts, folder):
    voice, rows = PiperVoice.load(voice_file()), []
    folder.mkdir(parents=True, exist_ok=True)
    for i, text in enumerate(texts):
        with wave.open(str(folder / f"{i}.wav"), "wb") as file:
            voice.synthesize_wav(text, file)
            rows.append(
                {"audio": f"{i}.wav", "text": text, "duration": file.getnframes() / file.getframerate()}
            )
    (folder / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return sum(row["duration"] for row in rows)


def synthesis():
    texts, folder = list(sentences(40)), CACHE / "speech"
    shutil.rmtree(folder, ignore_errors=True)
    plain_piper(texts[:1], folder / "piper")
    results = race(
        {
            "Afterword": lambda: aw.speak_corpus(texts, folder / DEFAULT_VOICE).seconds,
            "Piper's loop": lambda: plain_piper(texts, folder / "piper"),
        },
        1,
    )
    table(
        ["40 sentences", "Seconds", "RTFx"],
        [[name, f"{s:.1f}", f"{audio / s:.1f}"] for name, (audio, s) in results.items()],
    )
    for voice in USUAL_VOICES[1:]:
        aw.speak_corpus(texts, folder / voice, voices=voice)


def round_trip():
    found = aw.round_trip(sorted((CACHE / "speech").glob("*/manifest.jsonl")), language="en")
    rows = [
        [each.name, f"{each.wer:.2%}", f"{each.errors} of {each.reference_words}"] for each in found.systems
    ]
    table(["Voice", "WER", "Errors"], rows)
    aw.write_report(found, CACHE / "speech.html")


def language():
    start = time.perf_counter()
    found = aw.detect_language(DATA / "languages" / "clips.jsonl")
    right = sum(each.language == each.expected for each in found)
    print(f"{right} of {len(found)} right, in {time.perf_counter() - start:.0f} s\n")


def language_speed():
    import torch
    import transformers

    from afterword.models.devices import best_dtype

    files = [DATA / "languages" / row["audio"] for row in rows_of(DATA / "languages" / "clips.jsonl")[::36]]
    dtype = best_dtype(torch.device("cpu"))

    def peer():
        model = transformers.WhisperForConditionalGeneration.from_pretrained(
            DEFAULT_LANGUAGE_DETECTOR, dtype=dtype
        )
        features = transformers.AutoFeatureExtractor.from_pretrained(DEFAULT_LANGUAGE_DETECTOR)
        for file in files:
            mel = features(
                np.concatenate(list(read_blocks(file, 16_000))), sampling_rate=16_000, return_tensors="pt"
            )
            model.detect_language(mel.input_features.to(dtype))

    def faster_whisper():
        from faster_whisper import WhisperModel

        model = WhisperModel(str(converted), "cpu", compute_type="int8", cpu_threads=torch.get_num_threads())
        return [model.detect_language(np.concatenate(list(read_blocks(file, 16_000)))) for file in files]

    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(DEFAULT_LANGUAGE_DETECTOR, copy_files=["tokenizer.json"])
    converted = cached("whisper-small.ct2", lambda path: converter.convert(str(path), quantization="int8"))
    contestants = {
        "Afterword": lambda: aw.detect_language(files),
        "transformers": peer,
        "faster-whisper int8": faster_whisper,
    }
    table(
        ["4 clips, with loading", "Seconds"],
        [[name, f"{s:.1f}"] for name, (_, s) in race(contestants, 1).items()],
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("synthesis", "round_trip", "language", "language_speed"):
        globals()[name]()
