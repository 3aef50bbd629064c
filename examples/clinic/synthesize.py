"""Speak sentences.tsv with Piper voices, writing audio/, dev.jsonl and test.jsonl beside this file.

Needs: Afterword's `speak` extra.
"""

import csv
import json
from pathlib import Path

import afterword as aw

HERE = Path(__file__).parent


def main():
    (HERE / "audio").mkdir(exist_ok=True)
    manifests = {"dev": [], "test": []}
    with (HERE / "sentences.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            lines = manifests[row["set"]]
            audio = f"audio/{row['set']}-{len(lines) + 1:02}.opus"
            aw.speak(row["text"], HERE / audio, voice=row["voice"])
            lines.append(json.dumps({"audio": audio, "text": row["text"], "speaker": row["voice"]}) + "\n")
    for name, lines in manifests.items():
        (HERE / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
