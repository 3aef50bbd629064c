import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword.text.folding import Mode, finish, fold, fold_lines, fold_piece, is_plain


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Well-dressed, PEOPLE", "well dressed people"),
        ("don’t 'quote' dogs'", "don't quote dogs"),
        ("2.5 mg, 25mg, -5, .5, 1,000 at 10:30", "2.5 mg 25 mg -5 .5 1,000 at 10:30"),
        ("B12 covid-19 5-10", "b12 covid 19 5 10"),
        ("cafe\u0301 ﬁne Lipitor™", "café fine lipitor"),
        ("किताब कातिब", "किताब कातिब"),
        ("我想去 Paris 玩", "我 想 去 paris 玩"),
        ("soft\u00adware\u00a0here", "software here"),
    ],
)
def test_words(text, words):
    assert fold(text).split() == words.split()


def test_sentence_marks_end_sentences_once():
    assert fold("... Take 2.5 mg. Now?! Yes") == "take 2.5 mg \nnow \nyes \n"
    assert fold(" ,. ") == ""


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.text("aB1 .,'-!我क", max_size=4), max_size=6))
def test_any_split_into_pieces_folds_alike(pieces):
    mode, folded = Mode(), ""
    for piece in pieces:
        added, mode = fold_piece(mode, piece)
        folded += added
    assert folded + finish(mode) == fold("".join(pieces))


@settings(derandomize=True, max_examples=500)
@given(st.text("ab' \n-", max_size=7))
def test_plain_lines_need_no_folding(text):
    if is_plain(text):
        assert [" ".join(fold(line).split()) for line in text.split("\n")] == text.split("\n")


@settings(derandomize=True, max_examples=500)
@given(st.lists(st.text("aÉ'’ -.,:]^\\5我\u0301\u00adς", max_size=6), max_size=4))
def test_many_lines_fold_as_each_does(lines):
    assert fold_lines(lines) == [" ".join(fold(line).split()) for line in lines]
