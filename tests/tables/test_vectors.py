"""Long lists of floats in JSON Lines and Parquet take short cuts, which must change nothing."""

import json
import random
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from beam_pipeline.errors import DataError
from beam_pipeline.tables import columnar, json_values, json_vectors
from tests.support.running import digests, manifest, pairfold
from tests.support.shuffles import as_on_a_cluster
from tests.tables import reading

ODD_NUMBERS = [
    "null",
    "true",
    "7",
    "NaN",
    "-Infinity",
    "1e39",
    "1e19",
    "16777217",
    "9" * 25,
    "1.",
    "[1.5]",
    "{}",
    '"a"',
]
ODD_FIELDS = ['"n": 1', '"n": 0.5', '"n": "a"', '"n": 16777217.0', '"m": {"k": 2}', '"t": "%s"', '"%s": 1', '"w": %s']


def random_file(rng):
    def vector():
        numbers = [f"{rng.gauss(0, 1):.7f}" for _ in range(rng.choice([0, 2, 40, 40, 40, 40]))]
        if numbers and rng.random() < 0.15:
            numbers[rng.choice([0, -1])] = rng.choice(ODD_NUMBERS)
        return f"[{', '.join(numbers)}]"

    lines = []
    for at in range(12):
        fields = [f'"id": "d{at}"'] * (rng.random() < 0.95) + [f'"v": {vector() if rng.random() < 0.95 else 1.5}']
        fields += [rng.choice(ODD_FIELDS).replace("%s", vector())] * (rng.random() < 0.3)
        lines.append("{" + ", ".join(rng.sample(fields, len(fields))) + "}\n")
    return "".join(lines), rng.choice([{}, {}, {}, {"v": "floats"}, {"v": "text"}])


def outcome(path, types):
    try:
        found = reading.items(path, types=types)
    except DataError as error:
        return str(error)
    survey = found.source
    return repr((survey.table.names, survey.types, sorted(survey.digits.large), found.rows, found.rejected))


def test_types_records_and_refusals_are_those_of_the_long_way(tmp_path, monkeypatch):
    rng = random.Random(5)
    files = [random_file(rng) for _ in range(120)]
    cases = [(reading.save(tmp_path, text, f"{at}.jsonl"), types) for at, (text, types) in enumerate(files)]
    quick = [outcome(*case) for case in cases]
    monkeypatch.setattr(json_vectors, "sketch", lambda line: None)
    monkeypatch.setattr(json_values, "_is_vector", lambda value: False)
    assert quick == [outcome(*case) for case in cases]
    assert all(any(said in each for each in quick) for said in ("has one type", "overflows", "not valid JSON"))


def test_a_survey_parses_only_the_first_vector_and_the_values_are_numpys(tmp_path, monkeypatch):
    vectors, parse, sizes = np.random.default_rng(1).normal(size=(50, 64)), json_values.parse, []
    lines = (json.dumps({"id": at, "v": [*each.tolist(), 3, True]}) + "\n" for at, each in enumerate(vectors))
    path = reading.save(tmp_path, "".join(lines), "items.jsonl")
    assert [row["v"] for row in reading.items(path).clean] == [[*each, 3, 1] for each in vectors.astype("f4").tolist()]
    monkeypatch.setattr(json_values, "parse", lambda line, *more: sizes.append(len(line)) or parse(line, *more))
    reading.surveyed_items(path)
    assert sum(size > json_vectors.LONG for size in sizes) == 1


def test_two_workers_that_share_a_row_group_give_what_one_gives(tmp_path, monkeypatch):
    rng, ids = np.random.default_rng(2), [f"d{at}" if at % 500 != 99 else "" for at in range(1001)]
    vectors = pa.FixedSizeListArray.from_arrays(rng.standard_normal(1001 * 8, np.float32), 8)
    pq.write_table(pa.table({"id": ids, "v": vectors}), tmp_path / "items.parquet")
    pq.write_table(pa.table({"id_1": ids, "id_2": ids[::-1], "label": [1.0] * 1001}), tmp_path / "labels.parquet")
    job = ["pairs", "--items", tmp_path / "items.parquet", "--labels", tmp_path / "labels.parquet", "--row-numbers"]
    job += ["--max-rejected", 10, "--output"]
    pairfold(*job, tmp_path / "one")
    monkeypatch.setattr(columnar, "SHARED_FROM", 0)
    monkeypatch.setattr(columnar, "BATCH_BYTES", 10_000)
    monkeypatch.setattr(columnar, "_ENOUGH_ROWS", 0)
    usual = columnar.LargeRowGroup.in_two
    with (
        as_on_a_cluster(2),
        mock.patch.object(columnar.LargeRowGroup, "in_two", autospec=True, side_effect=usual) as cut,
    ):
        pairfold(*job, tmp_path / "two")
    one, two = (
        (digests(each), manifest(each)["counts"], manifest(each)["inputs"], (each / "rejected.jsonl").read_text())
        for each in (tmp_path / "one", tmp_path / "two")
    )
    assert one == two and cut.call_count == 2
