"""`score` beside jiwer, on the hypotheses of two 10-best lists. Afterword's time includes its interval."""

import jiwer
from common import DATA, race, table

import afterword as aw


def main():
    references, hypotheses, speakers = [], [], []
    for name in ("dev-clean", "dev-other"):
        truth = dict(
            line.split(" ", 1) for line in (DATA / "nbest" / f"{name}.ref.text").read_text().splitlines()
        )
        for line in (DATA / "nbest" / f"{name}.nbest.tsv").read_text().splitlines():
            utterance, _, _, text = line.split("\t")
            references.append(truth[utterance])
            hypotheses.append(text)
            speakers.append(utterance.split("-")[0])
    results = race(
        {
            "jiwer": lambda: jiwer.wer(references, hypotheses),
            "Afterword, none": lambda: (
                aw.score(references, hypotheses, normalizer="none", speakers=speakers).wer
            ),
            "Afterword, basic": lambda: aw.score(references, hypotheses, speakers=speakers).wer,
        },
        rounds=3,
    )
    print(f"{len(references):,} utterances\n")
    table(
        ["Scorer", "WER", "Time"], [[name, f"{wer:.4%}", f"{t:.2f} s"] for name, (wer, t) in results.items()]
    )


if __name__ == "__main__":
    main()
