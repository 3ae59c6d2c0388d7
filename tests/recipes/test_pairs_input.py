"""What only a whole build can tell about its input, and that the advice in each message works."""

import pytest

from tests.support.running import manifest, pairfold, records

ITEMS = "id,title\ncat_left,l\ncat_right,r\n" + "".join(f"{id_},item {id_}\n" for id_ in range(70))


@pytest.fixture
def build(tmp_path):
    def run(*flags, status=0, **files):
        inputs = []
        for flag, text in {"items": ITEMS, **files}.items():
            (tmp_path / flag).write_text(text)
            inputs += [f"--{flag.replace('_', '-')}", tmp_path / flag]
        where = ["--output", tmp_path / "out", "--overwrite", "--workers", 1, "--split-by", "none"]
        result = pairfold("pairs", *inputs, *where, *flags, status=status)
        return result.out + result.err

    return run


def pairs(folder, split=None):
    return sorted((*row["id_1"], *row["id_2"], *row.get("sim", ())) for row in records(folder / "out", split=split))


def test_a_first_row_is_data_if_its_ids_have_items(build, tmp_path):
    said = build(labels="cat_left\tcat_right\n1\t2\n", extra_labels="id_left\tid_right\n3\t4\n")
    assert pairs(tmp_path) == [(b"1", b"2", 1), (b"3", b"4", 1), (b"cat_left", b"cat_right", 1)]
    assert manifest(tmp_path / "out")["counts"]["read"] == 3
    assert "every label is 1" in " ".join(said.split())


def test_a_header_takes_no_row_number_and_each_input_has_its_own_columns(build, tmp_path):
    flags = ["--label-columns", "a,b,y", "--test-labels-columns", "2,3"]
    build(*flags, labels="y,a,b\n0,1,2\n", test_labels="n,id1,id2\n9,3,4\n9,5,6\n")
    assert [(*row["row"], *row["id_1"]) for row in records(tmp_path / "out", split="test")] == [(0, b"3"), (1, b"5")]


def test_a_first_row_of_test_that_looks_like_a_header(build, tmp_path):
    files = {"labels": "1,2,0\n", "test_labels": "cat_left,cat_right\n3,4\n"}
    assert "--test-labels-header no" in build(status=1, **files)
    build("--test-labels-header", "no", **files)
    assert [(*row["row"], *row["id_1"]) for row in records(tmp_path / "out", split="test")] == [
        (0, b"cat_left"),
        (1, b"3"),
    ]


@pytest.mark.parametrize(("count", "last", "warned"), [(51, 0, True), (50, 0, False), (51, 0.5, False)])
def test_a_third_column_that_is_no_label(build, tmp_path, count, last, warned):
    labels = "".join(f"1,{row},{1700000000 + row}\n" for row in range(count)) + f"2,3,{1700000000 + last}\n"
    build(labels=labels)
    warnings = manifest(tmp_path / "out")["warnings"]
    assert any("--triplets" in each and "--label-columns 1,2 " in each for each in warnings) == warned
    if warned:
        build("--label-columns", "1,2", labels=labels)
        assert {row[2] for row in pairs(tmp_path)} == {1}
        assert not any("--triplets" in each for each in manifest(tmp_path / "out")["warnings"])


def test_ids_that_were_saved_as_floats(build, tmp_path):
    assert "labels' ids were saved as floats: 10.0 is not 10" in build(labels="1,10.0,1\n2,11.0,0\n", status=1)
    assert "items' ids were saved as floats" in build(items="id,x\n1.0,a\n2.0,b\n", labels="1,2,1\n", status=1)


def test_item_flags(build, tmp_path):
    files = {"items": 'id,vec,at,note\n1,"[1, 2]",1700000001,"\\"a\\""\n2,3 4,5,b\n', "labels": "1,2,1\n"}
    flags = ["--escape", "\\", "--item-types", "vec:floats,at:float", "--item-columns"]
    build(*flags, "vec,at", **files)
    (record,) = records(tmp_path / "out")
    assert (record["vec_1"], record["vec_2"], "note_1" in record) == ([1, 2], [3, 4], False)
    assert any("--item-types at:int" in each for each in manifest(tmp_path / "out")["warnings"])
    assert "'titel', which no item has" in build(*flags, "vec,at,titel", status=2, **files)
