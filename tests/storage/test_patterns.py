"""A path, a folder or a glob gives the same files on a disk and in a store."""

import os

import pytest

from beam_pipeline import storage
from beam_pipeline.errors import DataError

TREE = [
    *("a.tsv", "b.tsv", "_b.tsv", ".a.tsv", "_SUCCESS", "[x].csv", "deep/c.tsv", "deep/er/d.tsv", "deep/er/empty"),
    *("deep/.git/e.tsv", "deep/_temporary/f.tsv", "v[1]/g.tsv", "deeper/h.txt"),
    *("day=1/set/y=a%2Fb%20c/z=__HIVE_DEFAULT_PARTITION__/k=v.pq", "day=1/set/y=1+1=2/plain/p.pq"),
]
FOLDER_OBJECTS = ["in/", "in/deep", "in/deep/", "in/deep/er", "in/deep/er_$folder$", "in/hollow/"]
DEEP = ["deep/c.tsv", "deep/er/d.tsv", "deep/er/empty"]
MATCHES = {
    "*": ["[x].csv", "a.tsv", "b.tsv"],
    "*.tsv": ["_b.tsv", "a.tsv", "b.tsv"],
    "[ab].tsv": ["a.tsv", "b.tsv"],
    ".*": [".a.tsv"],
    "_SUCCESS": ["_SUCCESS"],
    "[x].csv": ["[x].csv"],
    "v[1]/*.tsv": ["v[1]/g.tsv"],
    "v[1]": ["v[1]/g.tsv"],
    "*/*.tsv": ["deep/c.tsv", "v[1]/g.tsv"],
    "**/?.tsv": ["a.tsv", "b.tsv", "deep/c.tsv", "deep/er/d.tsv", "v[1]/g.tsv"],
    "**/er/**/d.tsv": ["deep/er/d.tsv"],
    "deep/*": ["deep/c.tsv"],
    "deep/_temporary": ["deep/_temporary/f.tsv"],
    **dict.fromkeys(["deep", "deep/", "deep/**", "dee?", "dee?/"], DEEP),
}


@pytest.fixture
def tops(store, tmp_path):
    for name in TREE:
        data = b"" if name.endswith(("empty", "_SUCCESS")) else b"data"
        storage.write_bytes(f"{tmp_path}/{name}", data)
        store.put(f"in/{name}", data)
    (tmp_path / "hollow").mkdir()
    for name in FOLDER_OBJECTS:
        store.put(name, b"")
    return f"{tmp_path}/", f"{store.url}/in/"


def test_a_pattern_matches_the_same_files_everywhere(tops):
    for top in tops:
        assert {
            each: [file.path.removeprefix(top) for file in storage.match([top + each])] for each in MATCHES
        } == MATCHES
        for pattern in ("hollow", "hollow/", "hollow/*", "absent", "dee", "*.TSV", "a.tsv/"):
            with pytest.raises(DataError, match="no file matches"):
                storage.match([top + pattern])


def test_only_folders_below_the_given_one_or_from_the_first_wildcard_on_are_partitions(tops):
    below = [(("y", "1+1=2"),), (("y", "a/b c"), ("z", None))]
    for top in tops:
        for pattern, expected in [
            ("day=1/set", below),
            ("day=1/set/*/*/*.pq", below),
            ("day=1/set/y=*", below),
            ("day=*/set/**/*.pq", [(("day", "1"), *each) for each in below]),
            (TREE[-1], [()]),
        ]:
            files = storage.match([top + pattern])
            assert [file.partitions for file in files] == expected
            assert files == [storage.stat(file.path) for file in files]


def test_a_folder_of_many_objects_takes_a_request_for_each_thousand(store):
    for number in range(1500):
        store.put(f"in/part={number % 100}/{number}", b"x")
    assert len(storage.match([f"{store.url}/in"])) == 1500
    assert store.requests <= 4, store.log


def test_links_are_followed_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    storage.write_bytes("real/a", b"x")
    for target, link in (("a", "real/b"), (".", "real/circle"), ("real", "linked")):
        os.symlink(target, link)
    assert [file.path for file in storage.match(["linked", "real/*", "*", "."])] == ["linked/a"]


def test_a_change_of_permissions_is_no_change_of_the_file(tmp_path):
    storage.write_bytes(path := str(tmp_path / "file"), b"one")
    os.utime(path, (0, 0))
    before = storage.stat(path)
    os.chmod(path, 0o600)
    assert storage.stat(path) == before
    (tmp_path / "file").write_bytes(b"two")
    assert storage.stat(path) != before
