import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.text.tokens import TEXT, Tokenizer

TRICKY = st.text(st.sampled_from("aBΣİßǅ'.哦😀\u0301 \t\n\r\x00\x1c\x1f\x85\xa0\u180e\u200b\u2028\u3000\ufeff"))


def cut(tokenizer, texts):
    tokens = tokenizer(pa.array(["sliced off", *texts], TEXT)[1:])
    flat = tokens.distinct.take(tokens.codes).to_pylist()
    return [flat[start:stop] for start, stop in zip(tokens.bounds, tokens.bounds[1:], strict=False)]


def test_every_code_point_splits_and_folds_as_in_python():
    signs = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    texts = [f"{sign}A{sign}{sign}b{sign}" for sign in signs[:0x3100]] + ["x".join(signs)]
    assert cut(Tokenizer("space", lowercase=True), texts) == [text.lower().split() for text in texts]


@given(st.lists(TRICKY), st.booleans())
def test_words_are_those_of_str_split(texts, lowercase):
    assert cut(Tokenizer("space", lowercase), texts) == [
        (each.lower() if lowercase else each).split() for each in texts
    ]


@given(st.lists(TRICKY), st.booleans())
def test_characters_are_those_of_the_stripped_text_with_no_line_break(texts, lowercase):
    plain = [each.strip().replace("\n", " ").replace("\r", " ") for each in texts]
    assert cut(Tokenizer("char", lowercase), texts) == [list(each.lower() if lowercase else each) for each in plain]


def test_spacy_keeps_every_token_and_folds_case_afterwards():
    pytest.importorskip("spacy")
    found = cut(Tokenizer("spacy:en", lowercase=True), [" Mr. Li  isn't. ", ""])
    assert found == [["mr.", "li", " ", "is", "n't", "."], []]
