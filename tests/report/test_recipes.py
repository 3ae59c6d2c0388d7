"""inspect and report on the text and tensor recipes."""

import numpy as np
import pytest

import beam_pipeline as pf
from tests.report.reporting import report
from tests.support import making
from tests.support.recipes import RECIPES
from tests.support.running import manifest, pairfold


def built(home, *arguments):
    pairfold(*arguments, "--output", home / "out", "--workers", 1)
    return report(home / "out", home)


@pytest.mark.parametrize(("recipe", "name"), [("parallel", "target"), ("qa", "input_B"), ("cloze", "token_ids")])
def test_ids_are_shown_as_tokens(tmp_path, recipe, name):
    found = built(tmp_path, *RECIPES[recipe])
    rows = [np.ravel(each[name]) for each in pf.batches(tmp_path / "out", split="all")]
    stats = found.features()[name].num_stats
    assert (stats.common_stats.num_non_missing, stats.mean) == pytest.approx((len(rows), np.concatenate(rows).mean()))
    vocabulary = "vocab.target.txt" if recipe == "parallel" else "vocab.txt"
    words = (tmp_path / "out" / vocabulary).read_text(encoding="utf-8").split("\n")
    start = " ".join(words[each] for each in rows[0][:2])
    assert f'"{start}' in found.text("samples")
    assert f'"{start}' in pairfold("inspect", tmp_path / "out", "--head", 1).out
    assert not [each for each in found.findings() if "same value" in each]


def test_sequences_with_classes_unknown_tokens_and_filtered_rows(tmp_path):
    rows = [(f"common rare{n}" + " common" * (n % 3), ("cat", "dog")[n % 4 > 0]) for n in range(120)]
    flags = ["--sequences=1", "--label-type=class", "--min-count=2", "--max-length=3", "--header=no"]
    found = built(tmp_path, "sequences", "--input", making.write_rows(tmp_path / "rows", rows), *flags)
    assert manifest(tmp_path / "out")["record"] == "SequenceExample"
    assert found.label_counts()["all"] == {"cat": 20, "dog": 60}
    steps = found.features()["seq0"]
    assert list(steps.path.step) == ["##SEQUENCE##", "seq0"]
    assert steps.num_stats.common_stats.tot_num_values == 200
    assert "40.0% of the tokens of seq0 are unknown." in found.findings()
    assert "--max-length filtered out 40 of 120 rows." in found.findings()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the sums of the extremes overflow
def test_raw_arrays_are_described_by_their_elements(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 4, 5)).astype("float16")
    x[3, 0, :2] = np.nan
    others = {"flags": x[:, 0] > 0, "waves": x[:, 1, 0] * 1j, "extremes": np.tile([-1.7e308, 0, 1, 1.7e308], 15)}
    np.savez(tmp_path / "data.npz", x=x, letters=np.full((60, 3), 65, "uint8"), **others)
    found = built(tmp_path, "tensors", "--input", tmp_path / "data.npz")
    wide = x.astype(float)
    assert {each.name: each.num for each in found.features()["x"].custom_stats} == pytest.approx(
        {
            "element_num_nan": 2,
            "element_min": np.nanmin(wide),
            "element_max": np.nanmax(wide),
            "element_mean": np.nanmean(wide),
            "element_std_dev": np.nanstd(wide),
        }
    )
    assert "NaN occurs in x (2 values)." in found.findings()
    assert "letters 65, 65, 65 " in found.text("samples")
    out = pairfold("inspect", tmp_path / "out").out
    assert "bytes: float16 [4, 5]" in out
    assert "letters   <3 bytes>" in out
