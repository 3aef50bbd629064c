"""Facts about writing systems."""

import regex

# Scripts that put no spaces between words, as the inside of a character class. The last is the Japanese
# long-vowel mark, which Unicode files under no script.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
UNSPACED_CHARACTER = regex.compile(f"[{UNSPACED}]")

APOSTROPHES = "’‘ʼ`´"
