"""Speak sentences.tsv with Piper voices, writing audio/, dev.jsonl and test.jsonl beside this file.

Needs: pip install piper-tts (GPL-3.0), and Afterword's `models` extra.
"""

import csv
import functools
import json
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice

HERE = Path(__file__).parent


@functools.cache
def load_voice(name):
    locale, speaker, quality = name.split("-")
    stem = f"{locale[:2]}/{locale}/{speaker}/{quality}/{name}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json")))


def speak(voice, text, path):
    rate = voice.config.sample_rate
    pause = np.zeros(rate // 4, np.float32)
    samples = np.concatenate([pause, *(chunk.audio_float_array for chunk in voice.synthesize(text)), pause])
    frame = av.AudioFrame.from_ndarray(0.7 * samples[None], format="flt", layout="mono")
    frame.sample_rate = rate
    with av.open(path, "w") as container:
        stream = container.add_stream("libopus", rate=16000, layout="mono", bit_rate=20000)
        container.mux(stream.encode(frame) + stream.encode(None))


def main():
    (HERE / "audio").mkdir(exist_ok=True)
    manifests = {"dev": [], "test": []}
    with (HERE / "sentences.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            lines = manifests[row["set"]]
            audio = f"audio/{row['set']}-{len(lines) + 1:02}.opus"
            speak(load_voice(row["voice"]), row["text"], HERE / audio)
            lines.append(json.dumps({"audio": audio, "text": row["text"], "speaker": row["voice"]}) + "\n")
    for name, lines in manifests.items():
        (HERE / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
