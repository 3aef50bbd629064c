"""`combine` on the three Earnings-21 calls, beside SCTK's rover on the five systems that have times."""

import subprocess
import tempfile
from pathlib import Path

from common import DATA, race, table

import afterword as aw
from afterword.formats.scored.reading import read_transcripts

CALLS = DATA / "scoring" / "earnings21"
REFERENCES = CALLS / "transcripts" / "nlp_references"
TIMED = ["rev/kaldi/ctm", "speechmatics", "google", "amazon", "kaldi_org/librispeech/ctm"]
UNTIMED = ["microsoft", "rev/espnet/nlp"]


def as_ctms(name, folder):
    """rover cannot normalize, so it gets each word normalized, and a file for each call."""
    lines = {}
    for entry in read_transcripts(CALLS / "output" / name).entries:
        for span, text in zip(
            entry.words, aw.normalize([span.text for span in entry.words], language="en"), strict=True
        ):
            step = (span.end - span.start) / max(1, len(text.split()))
            for i, word in enumerate(text.split()):
                lines.setdefault(entry.recording, []).append(
                    f"{entry.recording} A {span.start + i * step:.3f} {step:.3f} {word} 1\n"
                )
    for call, own in lines.items():
        (folder / f"{call}.{TIMED.index(name)}").write_text("".join(own))
    return list(lines)


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    (folder / "rover").mkdir()
    calls, *_ = [as_ctms(name, folder) for name in TIMED]

    def rover():
        for call in calls:
            systems = [part for i in range(len(TIMED)) for part in ("-h", folder / f"{call}.{i}", "ctm")]
            options = "-m", "meth1", "-a", "1", "-c", "0", "-f", "0", "-o", folder / "rover" / f"{call}.ctm"
            subprocess.run(["sctk", "rover", *systems, *options], check=True, capture_output=True)
        return folder / "rover"

    def ours(names, **options):
        aw.combine_files(
            *(CALLS / "output" / name for name in names),
            output=folder / f"{len(names)}{len(options)}.jsonl",
            **options,
        )
        return folder / f"{len(names)}{len(options)}.jsonl"

    found = race(
        {
            "`combine`, seven systems": lambda: ours(TIMED + UNTIMED, language="en"),
            "The same without `--language`": lambda: ours(TIMED + UNTIMED),
            "`combine`, the five with times": lambda: ours(TIMED, language="en"),
            "SCTK rover, those five": rover,
        },
        3,
    )
    rows = []
    for name, (path, seconds) in {
        "Rev Kaldi, the best system": (CALLS / "output" / TIMED[0], 0),
        **found,
    }.items():
        result = aw.compare_files(REFERENCES, CALLS / "output" / TIMED[0], path, language="en")
        change = f"{100 * result.interval.low:+.2f} to {100 * result.interval.high:+.2f}"
        rows.append([name, f"{100 * result.systems[1].wer:.2f}", change, f"{seconds / len(calls):.2f}"])
    table(["System", "WER", "95% interval of the change", "Seconds a call"], rows)
