"""Hugging Face's libraries, which are imported inside the tests. scripts/test_frameworks.sh fetches the model."""

import re
import sys

import pytest

import beam_pipeline as pf
from tests.frameworks.guides import blocks, shell
from tests.support.recipes import EXAMPLES, RECIPES
from tests.support.running import SAMPLE, pairfold
from tests.support.shared import ROOT

pytestmark = pytest.mark.frameworks
GUIDE = "docs/guides-sentence-transformers.md"


@pytest.mark.parametrize("recipe", ["pairs", "parallel", "tensors"])
def test_load_dataset_opens_an_export(tmp_path, recipe):
    import datasets

    (tmp_path / "test.tsv").write_text("v0001\tv0002\nv0003\tv0004\n")
    pairs = ["pairs", *SAMPLE, "--test-labels", tmp_path / "test.tsv", "--split-by", "item"]
    pairfold(*RECIPES.get(recipe, pairs), "--output", tmp_path / "in")
    pairfold("export", tmp_path / "in", "--fold", 0, "--output", tmp_path / "out")
    found = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))
    assert list(found) == ["train", "validation", "test"][: 2 if recipe == "tensors" else 3]
    for theirs, ours in zip(found.values(), ["train", "val", "test"], strict=False):
        rows = pf.table(tmp_path / "in", 0, ours).to_pylist()
        assert list(theirs) == [dict.fromkeys(theirs.column_names) | row for row in rows]


def test_the_guide_fine_tunes_on_pairs_and_on_tuples(tmp_path, monkeypatch, capsys):
    """Its Python runs in this process, since importing these libraries takes longer than the training."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    pairs, _, tuples = blocks(GUIDE, "sh")
    shell(pairs + tuples, tmp_path)
    for code in blocks(GUIDE, "python"):
        exec(code, {})
    [(before, after)] = re.findall(r"validation loss: (\S+) before, (\S+) after", capsys.readouterr().out)
    assert float(after) < float(before)

    from sentence_transformers import SentenceTransformer

    names = ["sentence-transformers/all-MiniLM-L6-v2", "out/model", "out/retriever"]
    original, *tuned = (SentenceTransformer(name).encode("A dog sleeps outside .") for name in names)
    assert all(0.5 < original @ each < 0.9999 for each in tuned)


def test_cloze_has_berts_ids_with_the_tokenizers_that_transformers_needs(tmp_path):
    import transformers

    pairfold("cloze", "--test-input", *RECIPES["cloze"][2:], "--output", tmp_path)
    tokens = (EXAMPLES / "cloze/vocab.txt").read_text().splitlines()
    bert = transformers.BertTokenizer({token: number for number, token in enumerate(tokens)})
    lines = (EXAMPLES / "cloze/gaps.txt").read_text().splitlines()
    answers = [bert.encode(line.split("，")[2], add_special_tokens=False) for line in lines]
    assert pf.table(tmp_path, 0, "test")["mask_label"].to_pylist() == answers


def test_the_benchmark_runs(tmp_path):
    said = shell(
        f"cd '{ROOT}' && '{sys.executable}' -m benchmarks.loading --share 0.002 --folder '{tmp_path}'", tmp_path
    )
    assert said.count("Records, shuffled") == said.count("datasets, shuffled, from its cache") == 2
