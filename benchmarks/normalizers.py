"""`english` against `whisper` on EdAcc, with a seeded sample of the utterances on which they disagree."""

import random

from common import DATA, rows_of, table

import afterword as aw

SYSTEMS = ("parakeet-tdt-0.6b-v3", "whisper-large-v3-turbo", "whisper-small")
NORMALIZERS = ("whisper", "english")
SAMPLE = 60


def errors_in(utterance):
    wrong = (column for column in utterance.columns if column.operation != "correct")
    return [f"{column.reference or '*'}>{column.hypothesis or '*'}" for column in wrong]


def main():
    folder = DATA / "scoring" / "edacc"
    references = rows_of(folder / "reference.jsonl")
    # The rules were written with the other half of the speakers in view.
    unseen = sorted({row["speaker"] for row in references})[1::2]
    ids = [row["id"] for row in references if row["speaker"] in unseen]
    rows, disagreements = [], []
    for system in SYSTEMS:
        files = folder / "reference.jsonl", folder / f"{system}.jsonl"
        scores = [aw.score_files(*files, normalizer=name, unit="word") for name in NORMALIZERS]
        rows.append([system, *(f"{score.errors:,} ({score.wer:.2%})" for score in scores)])
        whisper, english = ({each.id: each for each in score.alignments()} for score in scores)
        disagreements += [(whisper[i], english[i]) for i in ids if whisper[i].errors != english[i].errors]
    table(["Errors", *(f"`{name}`" for name in NORMALIZERS)], rows)
    print(f"{SAMPLE} of {len(disagreements)} disagreements, with the errors that only one side counts:")
    for n, pair in enumerate(random.Random(0).sample(disagreements, SAMPLE), 1):
        whisper, english = map(errors_in, pair)
        own = (
            [each for each in ours if each not in theirs][:8]
            for ours, theirs in ((whisper, english), (english, whisper))
        )
        print(n, pair[0].id, f"{len(english) - len(whisper):+}", "whisper: {} english: {}".format(*own))


if __name__ == "__main__":
    main()
