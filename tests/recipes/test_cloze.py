import json

import pytest
import tokenizers

import beam_pipeline as pf
from tests.support.recipes import saved
from tests.support.running import pairfold, records
from tests.support.shared import shared

ROWS = [
    ("哦我", "知道了。", "已经"),
    ("", "is unaffable, Café №5!", "Tokenization"),
    ("Ｈｉ\u2028😀 " + "x" * 101, "", "好"),
    ("长" * 600, "。", "了"),
    ("他说[SEP]", "\u200b啊", "你们好"),
]


def bert(path):
    """The library's tokenizer, from the JSON that it publishes BERT's as."""
    lines = path.read_bytes().decode().split("\n")[:-1]
    vocab = {line.split("\t")[0]: number for number, line in enumerate(lines)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    normalizer = dict.fromkeys(("clean_text", "handle_chinese_chars", "lowercase"), True) | {"strip_accents": None}
    model = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": vocab}
    settings = {
        "version": "1.0",
        "added_tokens": [{"id": vocab["[SEP]"], "content": "[SEP]", **flags}],
        "normalizer": {"type": "BertNormalizer", **normalizer},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", **model},
    }
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
    compiled = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return (lambda text: compiled.encode(text).ids), vocab["[MASK]"]


@pytest.mark.parametrize("model", ["bert-base-chinese", "ernie-1.0"])
def test_ids_are_berts_and_positions_index_the_flat_batch(tmp_path, model):
    vocab, out = shared(f"vocab/{model}/vocab.txt"), tmp_path / "out"
    real = [line.split("\t") for line in shared("lcqmc/dev.txt").read_text(encoding="utf-8").split("\n")[:500]]
    rows = ROWS + [(a, b, a[: 1 + len(b) % 3]) for a, b, _ in real if "，" not in a + b]
    lines = saved(tmp_path / "lines", "\n".join(map("，".join, rows)))
    said = pairfold("cloze", "--test-input", lines, "--vocab", vocab, "--output", out)
    assert "1 filtered" in said.out

    (encode, mask), found, labels = bert(vocab), records(out, 0, "test"), []
    assert [record["row"][0] for record in found] == [row for row in range(len(rows)) if row != 3]
    for record in found:
        left, right, answer = map(encode, rows[record.pop("row")[0]])
        length = len(left + answer + right)
        labels += answer
        assert record == {
            "token_ids": left + [mask] * len(answer) + right,
            "sent_ids": [0] * length,
            "pos_ids": list(range(length)),
            "input_mask": [1.0] * length,
            "mask_pos": list(range(len(left), len(left + answer))),
            "mask_label": answer,
        }
    assert model != "bert-base-chinese" or found[0]["token_ids"][:2] == [1521, 2769]

    batch = next(pf.load(out, split="test", batch_size=1000).as_numpy_iterator())
    assert batch["token_ids"].shape == (len(found), max(len(record["token_ids"]) for record in found), 1)
    assert batch["token_ids"].reshape(-1)[batch["mask_pos"][:, 0]].tolist() == [mask] * len(labels)
    assert batch["mask_label"][:, 0].tolist() == labels


@pytest.mark.parametrize(
    ("vocab", "messages"),
    [
        ("[MASK]\na", ["lines:1  expected 3 fields around '，', found 4", "lines:2  the answer is empty"]),
        ("[UNK]\na", ["has no [MASK]"]),
    ],
)
def test_bad_input(tmp_path, vocab, messages):
    lines, vocab = saved(tmp_path / "lines", "a，a，a，a\na，a，\u200b\n"), saved(tmp_path / "vocab", vocab)
    said = pairfold("cloze", "--input", lines, "--vocab", vocab, "--output", tmp_path / "out", status=1)
    assert [message for message in messages if message not in said.err] == []
