"""Figures that others published, or that their tools give."""

import re

import pytest

from afterword import compare_files, score_files

SCLITE = {"costs": "sclite", "normalizer": "lower"}


@pytest.fixture
def scoring(data):
    return data / "scoring"


def counts(result):
    return result.reference_words, result.substitutions, result.deletions, result.insertions


@pytest.mark.parametrize(
    "system", ["b1.rnnt_baseline", "b2.b1+nnlm", "s2.b1+wfst.biasing_100", "s5.s3+db-nnlm.biasing_100"]
)
def test_librispeech_biasing(scoring, system):
    folder = scoring / "librispeech-biasing"
    files = folder / "test-clean.ref.tsv", folder / f"test-clean.{system}.tsv"
    result = score_files(*files, costs="sclite", normalizer="none", speaker_pattern="^[^-]+")
    lines = (folder / f"test-clean.{system}.result").read_text().strip().split("\n")
    whole, unlisted, listed = ([float(x) for x in re.findall(r"=([\d.]+)", line)] for line in lines)
    for part, (_, words, substitutions, insertions, deletions) in (
        (result, whole),
        (result.keywords, listed),
    ):
        assert counts(part) == (words, substitutions, deletions, insertions)
    rates = result.wer, result.keywords.u_wer, result.keywords.b_wer
    assert rates == pytest.approx((whole[0] / 100, unlisted[0] / 100, listed[0] / 100))
    assert result.interval.clusters == 40


@pytest.mark.parametrize(
    ("system", "errors"),
    [("parakeet-tdt-0.6b-v3", 13_999), ("whisper-large-v3-turbo", 18_386), ("whisper-small", 74_082)],
)
@pytest.mark.slow
def test_edacc(scoring, system, errors):
    files = scoring / "edacc" / "reference.jsonl", scoring / "edacc" / f"{system}.jsonl"
    whisper, english = (score_files(*files, normalizer=name, by="accent") for name in ("whisper", "english"))
    assert (whisper.errors, whisper.reference_words) == (errors, 92_308)
    assert (whisper.interval.clusters, len(whisper.groups["accent"])) == (35, 7)
    assert english.errors <= whisper.errors and english.wer <= whisper.wer


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected", "nce"),
    [
        ("csrnab.ref", "csrnab.hyp", (1406, 131, 12, 26), None),
        ("lvc_ref.stm", "lvc_hyp.ctm", (1779, 540, 226, 171), None),
        ("lvc_refe.stm", "lvc_hyp.ctm", (1672, 503, 212, 165), None),
        ("lvc_ref.stm", "lvc_hypc.ctm", (1779, 540, 226, 171), 0.205),
        ("test.cantonese.stm", "test.cantonese.ctm", (49, 2, 9, 13), -0.163),
    ],
)
def test_sclite(scoring, reference, hypothesis, expected, nce):
    folder = scoring / "sctk" / "sclite"
    result = score_files(folder / reference, folder / hypothesis, **SCLITE)
    assert (counts(result), result.confidence and round(result.confidence.nce, 3)) == (expected, nce)


@pytest.mark.parametrize(
    ("base", "options"),
    [("test7_noD", {"fragments": True}), ("test7", {"optional_words": True, "fragments": True})],
)
def test_sclites_alternatives_utterance_by_utterance(scoring, base, options):
    folder = scoring / "sctk" / "sclite"
    result = score_files(folder / "tests.ref", folder / "tests.hyp", **SCLITE, **options)
    operations = ("correct", "substitution", "deletion", "insertion")
    ours = {
        each.id: " ".join(
            str(sum(column.operation == name for column in each.columns)) for name in operations
        )
        for each in result.alignments()
    }
    assert ours == dict(
        re.findall(r"id: \((.*)\)\nScores: \(.*\) (.*)", (folder / "base" / f"{base}.pra").read_text())
    )


def test_sc_stats(scoring, write):
    def as_trn(name, side):
        paths = re.findall(r'<PATH id="(.*?)".*\n(.*)\n', (scoring / "sctk" / "sclite" / name).read_text())
        lines = (
            [*(step.split(",")[side].strip('"') for step in steps.split(":") if step), id]
            for id, steps in paths
        )
        return write(f"{name}.{side}.trn", "\n".join(map(" ".join, lines)))

    files = as_trn("file1.sgml", 1), as_trn("file1.sgml", 2), as_trn("file2.sgml", 2)
    test = compare_files(*files, **SCLITE, optional_words=True, fragments=True).pairs[0].mapsswe
    assert (test.segments, test.mean, test.standard_deviation, test.z) == pytest.approx(
        (3, 0.667, 0.577, 2), abs=5e-4
    )


def test_diarization(scoring):
    ami = compare_files(*(scoring / "ami" / f"{name}.rttm" for name in ("reference", "spectral", "rpn")))
    vbx = score_files(
        scoring / "vbx" / "ref.rttm", scoring / "vbx" / "sys.rttm", collar=0.25, skip_overlap=True
    )
    assert [round(100 * each.der, 2) for each in (*ami.systems, vbx)] == [23.56, 25.43, 7.06]
    assert vbx.jer == pytest.approx(0.2999, abs=5e-4)


def test_meeteval(scoring):
    files = scoring / "meeteval" / "ref.stm", scoring / "meeteval" / "hyp.stm"
    cp, tcp, orc = (
        score_files(*files, metric=name, normalizer="none") for name in ("cpwer", "tcpwer", "orcwer")
    )
    assert (counts(cp), tcp.errors, orc.errors) == ((92, 2, 15, 8), 25, 9)
    kaldi = score_files(
        scoring / "meeteval" / "text_ref", scoring / "meeteval" / "text_hyp", normalizer="none"
    )
    assert kaldi.reference_words == 92


@pytest.mark.parametrize(
    ("name", "expected"), [("dev-other", (8541, 6632, 50_948)), ("dev-clean", (3329, 2197, 54_402))]
)
def test_nbest(data, name, expected):
    result = score_files(
        data / "nbest" / f"{name}.ref.text", data / "nbest" / f"{name}.nbest.tsv", normalizer="none"
    )
    assert (result.errors, result.oracle.errors, result.reference_words) == expected


@pytest.mark.parametrize(
    "system", ["amazon", "google", "microsoft", "speechmatics", "rev/espnet", "rev/kaldi", "kaldi_org"]
)
def test_earnings_against_jiwer(scoring, system):
    import jiwer

    def words(path):
        lines = path.read_text().splitlines()
        if path.suffix == ".ctm":
            return " ".join(line.split()[4] for line in lines).lower()
        return " ".join(cells[0] + cells[4] for cells in (line.split("|") for line in lines[1:])).lower()

    folders = (
        scoring / "earnings21" / "transcripts" / "nlp_references",
        scoring / "earnings21" / "output" / system,
    )
    theirs = jiwer.process_words(*([words(path) for path in sorted(each.rglob("4*.*"))] for each in folders))
    ours = score_files(*folders, normalizer="lower")
    assert counts(ours)[1:] == (theirs.substitutions, theirs.deletions, theirs.insertions)
    assert (ours.wer, ours.mer, ours.wil) == pytest.approx((theirs.wer, theirs.mer, theirs.wil))
    assert ours.interval.resampled == "speakers" and ours.entities["MONEY"].occurrences > 100
