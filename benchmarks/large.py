"""A report on 100,000 utterances, and what `transcribe` itself costs on a manifest of a million rows."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import CACHE, DATA, race, table
from playwright.sync_api import sync_playwright

from afterword.formats.files import text_blocks

BIN = Path(sys.executable).parent
FOLDER = CACHE / "large"
READING = """
import sys, time
from afterword.formats.sources import Sources
start = time.perf_counter()
sources = Sources(sys.argv[1])
checked = time.perf_counter()
for _ in sources: pass
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10
print(f"{checked - start:.1f} s|{time.perf_counter() - checked:.1f} s|{peak} MB")
"""


def write_rows(name, rows):
    with (FOLDER / name).open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return FOLDER / name


def transcripts(size, rates):
    """Different sentences from the novels, so that they do not compress away, with errors at random."""
    lines = (
        line.split() for block in text_blocks(DATA / "text" / "books.txt.xz") for line in block.split("\n")
    )
    said = [words for words, _ in zip((w for w in lines if 8 <= len(w) <= 40), range(size), strict=False)]
    random, vocabulary = np.random.default_rng(0), sorted({word for words in said for word in words})

    def garbled(words, rate):
        draws, others = random.random(len(words)) / rate, random.integers(len(vocabulary), size=len(words))
        for word, draw, other in zip(words, draws, map(vocabulary.__getitem__, others), strict=True):
            yield from [word] if draw > 1 else [other] if draw > 0.3 else [word, other] if draw > 0.15 else []

    rows = (
        {"id": f"u{i}", "text": " ".join(words), "speaker": f"s{i % 400}", "site": f"site {i % 8}"}
        for i, words in enumerate(said)
    )
    systems = [
        write_rows(
            f"{rate}.jsonl", ({"id": f"u{i}", "text": " ".join(garbled(w, rate))} for i, w in enumerate(said))
        )
        for rate in rates
    ]
    return write_rows("reference.jsonl", rows), systems


def in_chromium(playwright, path):
    """Seconds until the first alignments show, and until a first search has."""
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page, start = browser.new_page(), time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("#rows article")
    opened = time.perf_counter()
    page.fill("#search", "old house")
    page.wait_for_selector("#rows .found")
    times = opened - start, time.perf_counter() - opened
    browser.close()
    return times


def reports():
    reference, systems = transcripts(100_000, (0.12, 0.1, 0.08))
    rows, report = [], FOLDER / "report.html"
    for count in (1, 2, 3):
        command = [BIN / "afterword", "compare" if count > 1 else "score", reference, *systems[:count]]
        command += ["--language", "en", "--by", "site"]
        runs = {
            name: lambda whole=command + more: subprocess.run(whole, check=True, capture_output=True)
            for name, more in (("plain", []), ("report", ["--report", report]))
        }
        times = [f"{seconds:.1f} s" for _, seconds in race(runs, 3).values()]
        with sync_playwright() as playwright:
            shown = np.median([in_chromium(playwright, report) for _ in range(3)], axis=0)
        rows.append([count, *times, f"{report.stat().st_size / 1e6:.1f} MB", *(f"{x:.2f} s" for x in shown)])
    table(["Systems", "Command alone", "With `--report`", "Size", "Opens in", "First search"], rows)


def manifests():
    rows = []
    (FOLDER / "a.wav").touch()
    for size in (100_000, 1_000_000):
        path = write_rows(
            "m.jsonl", ({"id": f"u{i}", "audio": "a.wav", "text": "word " * 20} for i in range(size))
        )
        done = subprocess.run(
            [sys.executable, "-c", READING, path], check=True, capture_output=True, text=True
        )
        rows.append([f"{size:,}", *done.stdout.strip().split("|")])
    table(["Rows", "Checking", "Reading again", "Peak memory"], rows)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    reports()
    manifests()
