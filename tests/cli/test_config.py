"""--config, and the job.toml that a dataset holds."""

import json
import os
import random
import shutil
import tomllib

import pyarrow as pa
import pytest

import beam_pipeline as pf
from beam_pipeline.cli import pf_build
from beam_pipeline.cli.config import ask
from beam_pipeline.cli.recipe import usage_of
from beam_pipeline.dataset import job_file
from beam_pipeline.errors import UsageError
from beam_pipeline.job.provenance import differences
from beam_pipeline.recipes import listed
from beam_pipeline.recipes.keys import job_keys
from beam_pipeline.settings import make, parsed
from tests.support.making import write_rows
from tests.support.recipes import EXAMPLES, RECIPES
from tests.support.running import digests, manifest, pairfold

PAIRS = listed.RECIPES["pairs"]


def asked(folder, text, *flags):
    (folder / "job.toml").write_text(text)
    return ask(usage_of(PAIRS), ["--config", str(folder / "job.toml"), *flags])


def write_week(folder, items, pairs):
    """A longer week starts with the rows of a shorter one. Some items are copies, and some pairs repeat."""
    rng = random.Random(5)
    write_rows(folder / "items.tsv", [("id", "text"), *((f"i{n}", f"t{n % 110}") for n in range(items))])
    firsts = [rng.randrange(min(items, 20 + n // 2)) for n in range(pairs)]
    rows = [(f"i{a}", f"i{a // 5 * 5 + n % 5}", n % 3 // 2, f"g{n % (9 + n // 50)}", n) for n, a in enumerate(firsts)]
    write_rows(folder / "labels.tsv", [("a", "b", "label", "user", "day"), *(row for row in rows if row[0] != row[1])])


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(pf_build, "_run", lambda arguments, _: json.loads(pairfold(*arguments).out))


def test_flags_replace_keys_and_places_start_from_the_file(tmp_path):
    text = 'labels = ["a", "b"]\nitems = "i"\noutput = "out"\nkeep_folds = "~/old"\nfolds = 3\ntuples = true\n'
    text += 'group_by_content = true\nrunner = "FlinkRunner"\nparallelism = 2\nmax_rejected = {missing_item = "5%"}'
    found = asked(tmp_path, text, "--labels", "c", "--no-group-by-content", "--without", "tuples", "--parallelism", "4")
    assert {name: value for name, value in found.given.items() if name not in ("config", "without")} == {
        **{"labels": ("c",), "items": ("i",), "output": str(tmp_path / "out"), "keep_folds": "~/old", "folds": 3},
        **{"group_by_content": False, "max_rejected": "missing_item=5%"},
    }
    assert found.others == ["--runner=FlinkRunner", "--parallelism", "4"]
    assert found.folders["items"] == str(tmp_path) and "labels" not in found.folders


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lables = "a"', "job.toml: there is no key lables. Did you mean labels"),
        ('split-by = "item"', "Did you mean split_by"),
        ('runer = "x"', "Did you mean runner"),
        ("[pairs]\nfolds = 3", "there is no key pairs"),
        ("folds = ", "is not TOML: .*line 1|is not TOML: .*end of document"),
        ('folds = "many"', "job.toml: --folds: 'many' is not a whole number"),
        ('overwrite = "no"', "True or False"),
        ("seed = 2024-01-01", "seed holds"),
        ('config = "other.toml"', "no key of a job file"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        asked(tmp_path, text)


@pytest.mark.parametrize(
    "flags",
    [
        "--ratios 0.8,0.1,0.1 --item-types a:float,b:ints --sample 100% --delimiter tab --header no --encoding cp1252",
        "--val-labels v --keep-columns a:int,b --keep-columns c --item-files x=*.jpg --shard-size 1MiB",
        "--split-by column --fold-column 4 --label-columns 1,2,3 --negatives 2 --mine a --margin 0.1 --tuples",
        "--split-by item --no-group-by-content --items-2 j --id-field-2 3 --labels-columns a,b --escape \\",
        "--split-by none --label-name \udce9\x1b\"' --max-rejected bad_row=1,2%",
    ],
)
def test_a_job_file_gives_the_same_settings_back(tmp_path, flags):
    first = ask(usage_of(PAIRS), ["--items", "i", "--labels", "l", "--output", "o", *flags.split()])
    keys = job_keys(recipe := make(PAIRS, first.given), first.given, first.words)
    (tmp_path / "job.toml").write_bytes(job_file.to_bytes("pairs", keys))
    again = ask(usage_of(PAIRS), ["--config", str(tmp_path / "job.toml"), "--output", "o"])
    assert make(PAIRS, again.given) == recipe
    assert (keys["seed"], keys["label_type"], keys["inline"]) == (42, "float", False)  # defaults are written out


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe_is_rebuilt_from_its_job_and_from_its_settings(tmp_path, monkeypatch, recipe, in_process):
    monkeypatch.chdir(EXAMPLES)
    pairfold(*(each.replace(f"{EXAMPLES}/", "") for each in RECIPES[recipe]), "--output", tmp_path / "first")
    monkeypatch.chdir(tmp_path)
    pairfold(recipe, "--config", "first/job.toml", "--output", "again")
    assert manifest("again") == manifest("first")

    keys, kind = tomllib.loads((tmp_path / "first/job.toml").read_text()), listed.RECIPES[recipe]
    declared = usage_of(kind).declared
    inputs = {name: value for name, value in keys.items() if declared[name].is_input}
    monkeypatch.setattr(pf_build, "_run", lambda arguments, _: make(kind, usage_of(kind).parse(arguments[1:])[0]))
    expected = make(kind, parsed(declared, {**keys, "output": "o"}))
    assert pf.build(recipe, **manifest("first")["settings"], **inputs, output="o") == expected


def test_a_rebuild_reads_what_was_read_and_names_what_differs(tmp_path, monkeypatch, in_process):
    (home := tmp_path / "a [1],b=c*" / "job").mkdir(parents=True)
    for name in ("labels", "photos"):
        (home / name).mkdir()
    write_week(home, 30, 40)
    (home / "labels.tsv").rename(first := home / "labels" / os.fsdecode(b"w\xc3\xa9\n1.tsv"))
    extra = write_rows(home / "more.tsv", [("a", "b", "label"), ("i1", "i9", 1)])
    for n in range(30):
        (home / f"photos/i{n}.jpg").write_text(f"photo {n}")
    (home / "job.toml").write_text(
        f'items = "../job/items.tsv"\nlabels = ["labels/*.tsv", {json.dumps(str(extra))}]\nrow_numbers = true\n'
        'item_files = {image = "photos/*.jpg"}\noutput = "out"\noverwrite = true\nlayout = "plain"\n'
        'label_columns = ["a", "b", "label"]\nitem_types = {text = "text"}'
    )
    monkeypatch.chdir(tmp_path)
    pairfold("pairs", "--config", home / "job.toml")
    assert json.loads(pairfold("plan", "--config", home / "job.toml", "--json").out)["pairs"] > 20
    with pytest.raises(AssertionError, match="already holds a dataset"):
        pf.build("pairs", config=home / "job.toml", overwrite=False)
    assert "--output must be given" in pairfold("pairs", "--config", home / "out", status=2).err

    shutil.copy(first, home / "labels/week2.tsv")
    shutil.copy(home / "out/job.toml", "saved.toml")
    warnings = pf.build("pairs", config="saved.toml", output="again")["warnings"]
    assert digests("again") == digests(home / "out")
    assert "--labels labels/week2.tsv was left out" in warnings[0] and "differs" not in str(warnings)

    (home / "photos/i3.jpg").write_text("photo 4")
    warnings = pf.build("pairs", config="saved.toml", output="other")["warnings"]
    assert warnings[0].endswith(": --item-files:image photos/i3.jpg has changed.")
    everything = pf.build("pairs", config="saved.toml", output="all", without="digests")
    assert everything["counts"]["read"] == 2 * manifest("again")["counts"]["read"] - 1

    monkeypatch.chdir(home)
    inputs = {"items": "../job/items.tsv", "labels": ["labels/w?\n*", extra], "item_files": "image=photos/*.jpg"}
    pf.build("pairs", **manifest("out")["settings"], **inputs, output="from-settings")
    assert digests("from-settings") == digests(tmp_path / "other")


def test_a_moved_input_does_not_differ():
    earlier = {"--labels a": "1", "--labels b": "2", "--items c": "3"}
    assert differences(earlier, {"--labels x/a": "1", "--labels b": "2", "--items x/c": "3"}, []) == []
    found = differences(earlier, {"--labels a": "2", "--labels b": "1", "--items d": "4"}, [])
    assert [each.rpartition(": ")[2] for each in found] == [
        "--labels a has changed; --labels b has changed.",
        "--items d is new.",
        "--items c is no longer read.",
    ]


@pytest.mark.parametrize(
    "split",
    [
        "hash",
        "first-id",
        "item",
        "stratified --ratios 70,15,15",
        "shuffle",
        "group --group-column user",
        "time --time-column day",
    ],
)
def test_a_dataset_that_replaced_its_parent_is_rebuilt(tmp_path, monkeypatch, split):
    monkeypatch.chdir(tmp_path)
    job = "pairs --items items.tsv --labels labels.tsv --label-columns a,b,label --output out --overwrite"
    job += " --negatives 1" * (split in ("hash", "item"))  # the splits that negatives depend on
    write_week(tmp_path, 100, 150)
    pairfold(*job.split(), "--split-by", *split.split())
    write_week(tmp_path, 130, 260)
    pairfold(*job.split(), "--keep-folds", "out", "--seed", 7)
    pairfold("pairs", "--config", "out/job.toml", "--output", "again")
    assert digests("again") == digests("out")
    assert manifest("again")["side_files"] == manifest("out")["side_files"]


def test_a_table_must_be_given_again(tmp_path, in_process):
    write_week(tmp_path, 30, 40)
    labels = pa.table({"a": ["i1", "i2"], "b": ["i3", "i4"], "label": [1.0, 0.0]})
    pf.build("pairs", items=tmp_path / "items.tsv", labels=labels, split_by="none", output=tmp_path / "out")
    error = pairfold("pairs", "--config", tmp_path / "out", "--output", tmp_path / "again", status=2).err
    assert "labels came to pf.build as a table" in error and "labels=table" in error
    pf.build("pairs", config=tmp_path / "out", labels=labels, output=tmp_path / "again")
    assert manifest(tmp_path / "again") == manifest(tmp_path / "out")


def test_no_credential_is_kept(tmp_path):
    (tmp_path / "job.toml").write_text('s3_secret_access_key = "hunter2"')
    pairfold(
        *RECIPES["qa"], "--config", tmp_path / "job.toml", "--s3_session_token=hunter3", "--output", tmp_path / "o"
    )
    assert not any(b"hunter" in path.read_bytes() for path in (tmp_path / "o").rglob("*") if path.is_file())
    urls = ["hdfs://me:p@ss@host/a?.tsv", "x=azfs://a/b?sv=1&sig=abc", "s3://b/k?X-Amz-Signature=1,s3://b/day=1/?"]
    kept = ["hdfs://host/a?.tsv", "x=azfs://a/b", "s3://b/k,s3://b/day=1/?"]
    assert job_file.without_credentials({"labels": urls, "folds": 5}) == {"labels": kept, "folds": 5}


def test_a_users_own_job_file_is_never_replaced(tmp_path):
    (tmp_path / "job.toml").write_text(text := 'output = "."\noverwrite = true')
    assert "is in the way" in pairfold(*RECIPES["qa"], "--config", tmp_path / "job.toml", status=1).err
    assert (tmp_path / "job.toml").read_text() == text and os.listdir(tmp_path) == ["job.toml"]
