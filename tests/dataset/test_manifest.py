"""Every single edit of a manifest is harmless, or is refused with a message that names the key."""

import json

import pytest

import beam_pipeline as pf
from beam_pipeline.cli import summary
from beam_pipeline.cli.main import main
from beam_pipeline.dataset.manifest import Manifest
from tests.support.recipes import RECIPES
from tests.support.running import manifest, pairfold

GONE, TWICE = object(), object()
VALUES = [GONE, TWICE, None, True, -1, 0, 3, 2**40, 1.5, "", "x", [], ["x"], {}, {"x": "x"}]


def places(value, path=()):
    """The path of every key, and of the first and last element of every list."""
    keys = value if isinstance(value, dict) else {0, len(value) - 1} if isinstance(value, list) and value else ()
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def edits(original):
    text = json.dumps(original)
    for *above, key in places(original):
        for value in VALUES:
            parent = edited = json.loads(text)
            for each in above:
                parent = parent[each]
            if value is GONE:
                del parent[key]
            elif value is not TWICE:
                parent[key] = value
            elif isinstance(parent, list):
                parent.append(parent[key])
            if edited != original:
                yield (*above, key), value, json.dumps(edited).encode()


def check_edits(folder, every):
    """All edits are opened. Of those that open, one in `every` is also inspected and loaded."""
    refused = opened = 0
    for path, value, data in edits(manifest(folder)):
        try:
            found = Manifest.from_json(data, "M")
        except pf.PairfoldError as error:
            names = [key for key in path if isinstance(key, str)]
            assert names[-1] in str(error), (path, value)
            refused += 1
            continue
        summary.as_text(found, "DIR")
        opened += 1
        if opened % every == 0:
            (folder / "manifest.json").write_bytes(data)
            use(folder, (path, value))
    return refused, opened


def use(folder, edit):
    statuses = [main([command, str(folder)]) for command in ("verify", "inspect")]
    assert statuses in ([0, 0], [1, 0], [1, 1]), edit
    try:
        list(pf.batches(folder, split="all", batch_size=64))
        pf.Records(folder, split="all")[0]
        pf.encoder(folder)("a", "b")
    except pf.PairfoldError:
        pass
    except Exception as error:
        raise AssertionError(edit) from error


def test_single_edits_of_a_dataset_of_pairs(dataset):
    refused, opened = check_edits(dataset, every=5)
    assert refused > 1000 and opened > 300


def test_single_edits_of_a_dataset_of_text(tmp_path):
    pairfold(*RECIPES["qa"], "--folds", 2, "--output", tmp_path)
    refused, opened = check_edits(tmp_path, every=7)
    assert refused > 500 and opened > 200


def test_each_reader_names_the_key(dataset):
    found = manifest(dataset)
    found["features"]["tags_1"]["max_length"] = "3"
    (dataset / "manifest.json").write_text(json.dumps(found))
    for command in ("verify", "inspect", "report"):
        assert "features.tags_1.max_length" in pairfold(command, dataset, status=1).err
    for loader in (pf.batches, pf.load, pf.encoder):
        with pytest.raises(pf.PairfoldError, match=r"features\.tags_1\.max_length"):
            loader(dataset)


def test_a_count_that_no_file_could_hold_is_refused_before_anything_is_allocated(dataset):
    found = manifest(dataset)
    found["files"][0]["records"] = 2**40
    (dataset / "manifest.json").write_text(json.dumps(found))
    with pytest.raises(pf.PairfoldError, match="`records` cannot fit"):
        pf.Records(dataset, split="all")


def test_keys_of_a_later_release_are_passed_over_and_mining_is_left_out_when_unused(dataset):
    found = manifest(dataset)
    assert Manifest.from_json(json.dumps(found | {"later": 1}).encode(), "M").to_dict() == found
    found["mining"] = {"method": "bm25", "positives": 3, "negatives": 5, "short": 1}
    found["mining"] |= {"unscored": 0, "scores": None, "margins": [{"margin": 0.0, "within": 2}], "examples": []}
    found["folds"][0]["leakage"]["share_first"] = 1
    assert Manifest.from_json(json.dumps(found).encode(), "M").to_dict() == found
