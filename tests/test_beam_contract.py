"""What pairfold uses of Beam beyond its public interface. If one of these fails after an upgrade, start here."""

import inspect

import apache_beam as beam
import numpy as np
import pyarrow as pa
from apache_beam.io import tfrecordio
from apache_beam.portability import python_urns
from apache_beam.runners.portability.fn_api_runner import worker_handlers

from beam_pipeline.dataset.output import Output
from beam_pipeline.formats.strings import BYTES
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.parcels import Parcel, Stash
from beam_pipeline.transforms.sink import FilePlan, WriteShards


def test_write_to_tfrecord_hands_our_sink_one_element_for_each_file(tmp_path):
    def plan(name, *records):
        keys = np.arange(len(records), dtype=np.uint64)
        table = {"part": keys, "order": keys, "tie": keys, "record": pa.array(records, BYTES)}
        return FilePlan(name, [Parcel(pa.table({**table, "holes": pa.array([b""] * len(records), BYTES)}))], 0)

    write = WriteShards(Job(Output(str(tmp_path)), str(tmp_path), Stash(), 1))
    assert isinstance(write, beam.io.WriteToTFRecord)
    with beam.Pipeline(LocalRunner()) as pipeline:
        pipeline | beam.Create([plan("b", b"x", b"yy"), plan("a", b"z")]) | write
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
    with open(tmp_path / "b", "rb") as file:
        assert list(iter(lambda: tfrecordio._TFRecordUtil.read_record(file), None)) == [b"x", b"yy"]


def test_the_embedded_worker_is_what_ours_stand_in_for():
    handler = worker_handlers.EmbeddedWorkerHandler
    assert worker_handlers.WorkerHandler._registered_environments[python_urns.EMBEDDED_PYTHON] == (handler, None)
    assert list(inspect.signature(handler).parameters) == [
        "unused_payload",
        "state",
        "provision_info",
        "worker_manager",
    ]


def test_the_local_runner_runs_every_branch_once_with_its_side_inputs(tmp_path):
    def save(_, values, nothing):
        with open(tmp_path / "seen", "a") as file:
            file.write(repr((sorted(values), nothing)))

    with beam.Pipeline(LocalRunner()) as pipeline:
        numbers = pipeline | "numbers" >> beam.Create([1, 2, 3])
        empty = numbers | beam.Filter(lambda number: number > 9) | beam.Reshuffle()
        total = numbers | beam.CombineGlobally(sum)
        shifted = numbers | beam.Map(lambda number, by: number + by, beam.pvalue.AsSingleton(total))
        everything = (numbers, shifted, empty, total) | beam.Flatten()
        total | beam.Map(save, beam.pvalue.AsList(everything), beam.pvalue.AsList(empty))
    assert (tmp_path / "seen").read_text() == "([1, 2, 3, 6, 7, 8, 9], [])"
