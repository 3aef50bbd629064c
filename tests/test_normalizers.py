import json
import random
import re
from pathlib import Path

import pytest

from afterword import InputError, normalize, score


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("a\tb\nc\u00a0d", "a b c d"),
        ("café", "cafe\u0301"),
        ("Don’t stop, well-dressed 'man'.", "DON'T STOP WELL DRESSED MAN"),
        ("yes [noise] <unk> no", "yes no"),
        ("50%", "50 %"),
    ],
)
def test_basic_takes_these_as_equal(a, b):
    assert score(a, b).errors == 0


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("किताब", "कातिब"),
        ("ไม้", "ไม่"),
        ("take it (twice daily) with food", "take it with food"),
        ("3.5", "35"),
        ("3.5", "3 5"),
        ("-5", "5"),
        (".5", "5"),
        ("-.5", ".5"),
        ("50%", "50"),
        ("10²", "102"),
        ("um acht", "acht"),
        ("we'll", "well"),
    ],
)
def test_basic_keeps_these_apart(a, b):
    assert score(a, b).errors > 0


@pytest.mark.parametrize(
    "forms",
    [
        "do not | don’t | don't",
        "can not | can't | cannot",
        "he has been and she is going to | he's been and she's gonna",
        "i had better | I'd better",
        "one dollar fifty cents | $1.50 | one dollar and fifty cents | a dollar fifty",
        "forty nine cents | $0.49",
        "two pounds fifty pence | £2.50 | two pounds fifty",
        "five point four million dollars | $5.4 million | $5,400,000 | $5.4m",
        "ten thirty | 10:30",
        "four thirty pm | 4:30 pm | four thirty p.m. | 4.30pm | FOUR THIRTY P M",
        "five pm | 5:00 PM | five o'clock pm",
        "nine oh five | 9:05 | nine zero five",
        "thirty six | 36 | thirty-six",
        "one thousand | 1,000 | 1000 | a thousand",
        "one hundred five | 105 | a hundred and five",
        "between one hundred and two hundred | between 100 and 200",
        "second | 2nd",
        "one hundred first | 101st | one hundred and first",
        "nineteen ninety nine | 1999 | 1,999 | one thousand nine hundred and ninety-nine",
        "two thousand five | 2005 | twenty oh five",
        "twenty twenty four | 2024 | two thousand and twenty four",
        "the nineteen nineties | the 1990s | the 1990's",
        "january fifth | January 5 | Jan. 5th",
        "fifty percent | 50% | 50 per cent",
        "five hundred milligrams | 500 mg | 500mg | five hundred mg",
        "zero point five milligrams | .5 mg | 0.5mg | point five milligrams",
        "five to ten milligrams per kilogram | 5-10 mg/kg",
        "one hundred twenty over eighty | 120/80 | one twenty over eighty",
        "two point five | 2.5 | 2½ | two and a half",
        "minus five degrees celsius | -5 °C | negative five degrees centigrade",
        "zero zero seven | 007 | double oh seven",
        "five five five one two three four | 555-1234",
        "vitamin b twelve | vitamin B12 | Vitamin B-12",
        "usa | U.S.A. | USA | U S A",
        "okay | OK | O.K.",
        "jp morgan | J.P. Morgan | J P MORGAN | J. P. Morgan",
        "a dna test in the uk i think | a D N A test in the U.K., I think",
        "five to ten percent | 5%-10% | 5% to 10% | 5-10%",
        "five to ten million dollars | $5-10 million | $5 to $10 million",
        "one point five billion dollars | a billion and a half dollars | $1.5bn",
        "april twentieth twenty twenty one | April 20, 2021 | Apr 20th 2021",
        "thirteen grams per deciliter | 13 g/dL",
        "he has taken it | he's taken it",
        "color center realize traveled anemia edema | colour centre realise travelled anaemia oedema",
        "mister lee | Mr. Lee",
        "doctor lee | Dr. Lee",
        "saint mary's on main street | St. Mary's on Main St.",
        "so yes | Um, so, uh, yes. Mm-hmm.",
    ],
)
def test_english_gives_these_one_form(forms):
    forms = forms.split(" | ")
    assert normalize(forms, "english") == forms[:1] * len(forms)


@pytest.mark.parametrize("normalizer", ["basic", "english"])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("किताब", "कातिब"),
        ("ไม้", "ไม่"),
        ("take it (twice daily) with food", "take it with food"),
        ("take it [twice daily] with food", "take it with food"),
        ("20 mm", "20"),
        ("twenty mm", "twenty"),
        ("3.5", "35"),
        ("-5", "5"),
        ("five, six", "56"),
        ("007", "7"),
        ("two 50 mg tablets", "250 mg tablets"),
        ("5 mg", "5 mcg"),
        ("30 500 mg tablets", "3500 mg tablets"),
        ("take 100, 20 mg", "take 120 mg"),
        ("0.5 three times", "0.53 times"),
        ("between 100 and 50", "between 150"),
        ("$5, 20 people", "$5.20 people"),
        ("a few mm", "a few"),
        ("Mm-mm.", "Mm-hmm."),
        ("do not resuscitate", "do resuscitate"),
        ("can't", "can"),
        ("go to the ER", "go to the"),
        ("uh-uh", "uh-huh"),
        ("uh-uh", "uh"),
    ],
)
def test_these_stay_different(normalizer, a, b):
    assert score(a, b, normalizer=normalizer).errors > 0


@pytest.mark.parametrize(
    "text",
    [
        "oh i see",
        "john's book",
        "at that point two people left",
        "the test was negative two days ago",
        "at this point two million people",
        "am i a fool",
        "a b c",
        "a shoestring",
        "a few hundred",
        "hour four your surprise promise exercise advise acre",
    ],
)
def test_english_leaves_these_alone(text):
    assert normalize(text.capitalize() + ".", "english") == text


def test_every_number_has_one_reading_of_its_own():
    generator = random.Random(0)
    values = sorted({*range(2200), *(generator.randrange(10**n) for n in range(4, 15) for _ in range(100))})
    readings = normalize([f"{value:,}" for value in values], "english")
    assert len(set(readings)) == len(values) and normalize(readings, "english") == readings


def test_english_survives_any_text_and_keeps_lines_apart():
    generator = random.Random(0)
    pieces = (
        "0 1 20 2020 . , : / - $ £ % ° ' 's n't a and oh point one twenty hundred million half mg pm st ٣ ½ ²"
    )
    pieces = [*pieces.split(), " ", " ", " ", "\n", "\0"]
    texts = ["".join(generator.choices(pieces, k=generator.randint(0, 9))) for _ in range(3000)]
    texts += [" ".join(generator.choices(pieces, k=generator.randint(0, 7))) for _ in range(3000)]
    together = normalize(texts, "english")
    assert together[::20] == [normalize(text, "english") for text in texts[::20]]


def test_the_ladder():
    result = score(
        "I'll meet you at 4:30 pm on Tuesday.",
        "I will meet you at four thirty PM on Tuesdays",
        language="en",
        ladder=True,
    )
    rungs = {rung.step: (rung.errors, rung.reference_words) for rung in result.ladder}
    assert [rungs[step] for step in ("none", "punctuation", "contractions", "numbers")] == [
        (6, 8),
        (5, 8),
        (3, 9),
        (1, 10),
    ]
    assert result.ladder[-1].wer == result.wer == 0.1


@pytest.mark.parametrize(
    ("languages", "normalizer"),
    [(["en-GB", None], "english"), (["en", "de"], "basic"), ([None, None], "basic")],
)
def test_the_language_chooses_the_normalizer(run, write, languages, normalizer):
    rows = [{"id": i, "text": "um acht", "language": language} for i, language in enumerate(languages)]
    files = write("r.jsonl", rows), write("h.jsonl", rows)
    assert run("score", *files, "--json").json["normalizer"] == normalizer
    assert "normalizer: basic" in run("score", *files, "--language", "de").out


RULES = """
extends = "english"
skip = ["fillers"]
[[step]]
name = "drugs"
replace = { "Tylenol®" = "acetaminophen", "b.i.d." = "twice daily", "b.i.d. p.r.n." = "as needed" }
remove = ["you know"]
[[step]]
name = "notes"
before = "punctuation"
pattern = '\\(inaudible[^)]*\\)'
"""


def test_rules_in_toml(write):
    rules = write("clinic.toml", RULES)
    texts = ["Um, TYLENOL 5mg, you know, BID (inaudible", "x) (inaudible 0:03) bid prn"]
    assert normalize(texts, rules) == [
        "um acetaminophen five milligrams twice daily inaudible",
        "x as needed",
    ]
    result = score("Tylenol", "acetaminophen", normalizer=rules, ladder=True)
    assert (result.normalizer, [rung.errors for rung in result.ladder[-2:]]) == ("clinic.toml", [1, 0])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.toml", "extends = ", "not valid TOML"),
        ("r.toml", 'extend = "english"', "unknown key 'extend'"),
        ("r.toml", 'skip = ["fillers"]', "the steps are 'unicode', 'case'"),
        ("r.toml", "[[step]]\nreplace = { a = 1 }", "must be a table of texts"),
        ("r.toml", "[[step]]\npattern = '('", "faulty pattern"),
        ("r.toml", "[[step]]\nremove = ['[noise]']", "can never match"),
        ("r.toml", "[[step]]\nreplace = { 'C#' = 'c sharp' }", "can never match"),
        ("r.glm", ";;\nA -> B", "line 2: is not a rule"),
        ("r.glm", ";;\nA => [{B / C]", "line 2: has a '{'"),
    ],
)
def test_faulty_rules_name_the_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        normalize("a", write(name, content))


GLM = """;; A comment
* name "test"
GREY => GRAY
[UM] => [(%HESITATION)] / [ ] __ [ ]
AIR LINE => AIRLINE ;; closed up
AIR => ERE
;; INPUT_DEPENDENT_APPLICATION = "ctm"
[HE'S] => [{HE IS / HE HAS}] / [ ] __ [ ]
"""


def test_own_words_work_wherever_they_are_placed(write):
    rules = "extends = 'english'\n[[step]]\nreplace = { cc = 'ml' }\n"
    rules += "[[step]]\nbefore = 'case'\nreplace = { 'O-' = 'o negative' }"
    assert normalize("1 cc, O-, o-", write("r.toml", rules)) == "one milliliter o negative o"


def test_glm_rules(write):
    rules = write("rules.glm", GLM)
    assert normalize("Greyish drum um um air line air he's", rules) == (
        "grayish drum (%hesitation) (%hesitation) airline ere he's"
    )
    assert score(["he has um left", "he is"], ["he's left", "he's"], normalizer=rules).errors == 0
    assert score("he's", "he is", normalizer=rules).errors == 2


def test_whisper_is_the_original_with_its_faults():
    pytest.importorskip("transformers")
    assert normalize("Five, six colours (twice) 'cause it's 20 mm", "whisper") == "56 colors cause it is 20"
    assert normalize("किताब", "whisper", language="hi") == normalize("कातिब", "whisper", language="hi")


def test_the_command_keeps_ids_and_columns(run, write, tmp_path):
    assert run("normalize", write("text", "utt_1 Take 2mg.\nutt_2\n"), "--language", "en").out == (
        "utt_1 take two milligrams\nutt_2 \n"
    )
    assert run("normalize", write("plain.txt", "500 mg\n\n20 units\n")).out == "500 mg\n\n20 units\n"
    manifest = write("in/m.csv", "audio,text,ward,language\na.wav,It's 5,7,en\n")
    assert run("normalize", manifest, "-o", tmp_path / "o.jsonl").status == 0
    row = json.loads((tmp_path / "o.jsonl").read_text())
    assert row == {"id": "a", "audio": "in/a.wav", "ward": "7", "language": "en", "text": "it is five"}
    assert "never overwritten" in run("normalize", tmp_path / "o.jsonl", "-o", tmp_path / "o.jsonl").err
    assert ".jsonl or .txt" in run("normalize", manifest, "-o", tmp_path / "o.xlsx").err


def test_the_manuals_table_of_numbers_holds():
    manual = (Path(__file__).parent.parent / "docs" / "normalizers.md").read_text(encoding="utf-8")
    rows = manual.split("| Any of | Becomes |")[1].split("\n\n")[0].split("\n")[2:]
    assert len(rows) > 5
    for row in rows:
        *forms, reading = re.findall("`(.*?)`", row)
        assert normalize(forms, "english") == [reading] * len(forms)


@pytest.mark.parametrize(
    ("written", "number"), [("20/5 mg", "25 mg"), ("100/25", "125"), ("100-25 mg", "125 mg"), ("20-5", "25")]
)
def test_two_figures_with_a_mark_between_are_not_one_number(written, number):
    assert score(written, number, normalizer="english").errors == 1


def test_a_date_with_slashes_is_read_as_it_stands():
    assert score("5/20/2001", "five twenty two thousand one", normalizer="english").errors == 0
