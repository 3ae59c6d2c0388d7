import pyarrow as pa
import pytest

from beam_pipeline.errors import DataError
from beam_pipeline.text.vocabulary import COMMON, Vocabulary
from beam_pipeline.text.wordpiece import wordpiece_ids


def parse(text):
    return Vocabulary.parse(text if isinstance(text, bytes) else text.encode(), "v.txt")


def test_order_is_specials_then_count_then_code_point():
    counts = {"😀": 2, "\uffff": 2, "b": 2, "B": 2, "<unk>": 9, "z": 3, "rare": 1}
    table = pa.table({"token": [token.encode() for token in counts], "count": list(counts.values())})
    assert Vocabulary.counted(table, COMMON, 7).tokens == ["<pad>", "<unk>", "z", "B", "b", "\uffff", "😀"]


@pytest.mark.parametrize(
    "text",
    ["a\n\u2028\n \nb\n", "a\n\u2028\n \nb", "\ufeffa\r\n\u2028\r\n \r\nb\r\n\r\n", "b\t3\na\t0\n \t2\n\u2028\t1\n"],
)
def test_forms_of_one_file(text):
    assert parse(text).tokens == ["a", "\u2028", " ", "b"]


def test_a_stored_vocabulary_can_be_given_again():
    stored = Vocabulary.of(["<pad>", "<unk>", "\t", "", "1", " "])
    assert parse(stored.data) == stored


@pytest.mark.parametrize(
    ("text", "pad", "unk"), [("a\n<padding>\n<unk>", 1, 2), ("[UNK]\n[PAD]", 1, 0), ("a\nb\n[UNK]", 0, 2), ("a", 0, 0)]
)
def test_special_ids(text, pad, unk):
    assert (parse(text).special("pad"), parse(text).ids(pa.array(["?"]))[0]) == (pad, unk)


@pytest.mark.parametrize("text", ["x\na\n[MASK]", "a\t1\n[MASK]\t2"])
def test_wordpiece_without_an_unknown_token_gives_zero(text):
    assert wordpiece_ids(pa.array(["A zz"], pa.large_string()), parse(text)).to_pylist() == [[1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        (b"a\n\xff", "v.txt:2 is not UTF-8"),
        ("a\t0\nb", "v.txt:2 is 'b'"),
        ("a\t-3.5\n", "Expected `token TAB id`"),
        ("a\t5\nb\t5", "which 'a' has too"),
        ("a\t99999999999", "If the second column holds counts"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(DataError, match=message):
        parse(text)
