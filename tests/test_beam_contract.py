"""What pairfold uses of Beam beyond its public interface. If one of these fails after an upgrade, start here."""

import argparse
import ast
import inspect

import apache_beam as beam
from apache_beam.io.filebasedsink import FileBasedSink
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker import data_plane, statesampler
from apache_beam.transforms import core

from beam_pipeline.runners import beam_internals
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.storage import s3


def test_use_sink(tmp_path):
    class Shouting(FileBasedSink):
        def write_record(self, file, value):
            file.write(value.upper())

    write = beam.io.WriteToTFRecord(str(tmp_path / "unused"))
    beam_internals.use_sink(write, Shouting(str(tmp_path / "ours"), beam.coders.BytesCoder()))
    with beam.Pipeline(LocalRunner()) as pipeline:
        pipeline | beam.Create([b"x"]) | write
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"ours-00000-of-00001": b"X"}


def test_a_naming_sink_is_asked_for_the_final_names(tmp_path):
    class Sink(beam_internals.NamingSink):
        def write_record(self, file, record):
            file.write(record)

        def renames(self, writer_results):
            return {writer_results[0]: str(tmp_path / "chosen")}

    with beam.Pipeline(LocalRunner(1)) as pipeline:
        pipeline | beam.Create([b"x"]) | beam.io.Write(Sink(str(tmp_path / "prefix"), beam.coders.BytesCoder()))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"chosen": b"x"}


def test_the_s3_client_finds_the_options_that_beam_set(monkeypatch):
    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    FileSystems.set_options(PipelineOptions(["--s3_endpoint_url=http://127.0.0.1:9"]))
    assert s3._client().meta.endpoint_url == "http://127.0.0.1:9"


def test_add_beam_flags():
    class Parser(argparse.ArgumentParser):
        add_value_provider_argument = argparse.ArgumentParser.add_argument

    beam_internals.add_beam_flags(parser := Parser(conflict_handler="resolve"))
    known, unknown = parser.parse_known_args(["--parallelism=3", "--s3_endpoint_url=here", "--nonsense"])
    assert (known.parallelism, known.s3_endpoint_url, unknown) == (3, "here", ["--nonsense"])


def test_receive():
    channel, data = data_plane.InMemoryDataChannel(), fn_api.Elements.Data(instruction_id="a", data=b"x")
    beam_internals.receive(channel, coming := iter([data] * 3))
    taken = channel.input_elements("a", None)
    assert [next(taken), next(coming), *taken] == [data] * 3


def test_the_embedded_worker_is_what_ours_stand_in_for():
    manager, stage = worker_handlers.WorkerHandlerManager({}, None), fn_api.ProcessBundleDescriptor(id="a")
    worker = worker_handlers.EmbeddedWorkerHandler(None, None, None, manager)
    manager.register_process_bundle_descriptor(stage)
    assert worker.bundle_processor_cache.fns == {"a": stage}


def test_ending_bundles_promptly():
    def check(_):
        tracker = statesampler.get_current_tracker()
        assert type(tracker).__name__ == "_Unsampled" and not tracker.started

    with beam_internals.ending_bundles_promptly(), beam.Pipeline(LocalRunner()) as pipeline:
        pipeline | beam.Impulse() | beam.Map(check)
    assert statesampler.get_current_tracker() is None


def test_remembering_signatures(monkeypatch):
    class Step(beam.DoFn):
        def process(self, element, when=beam.DoFn.TimestampParam):
            yield element

    expected, asked, real = core.get_function_arguments(Step(), "process"), [], core.get_signature
    monkeypatch.setattr(core, "get_signature", lambda method: asked.append(method.__name__) or real(method))
    with beam_internals.remembering_signatures():
        assert [core.get_function_arguments(Step(), "process") for _ in range(3)] == [expected] * 3
    assert asked.count("process") == 1


def test_run_bundle(tmp_path):
    def note(_):
        with open(tmp_path / "runs", "a") as file:
            file.write("ran ")

    with beam.Pipeline(LocalRunner(), PipelineOptions(["--direct_runner_bundle_repeat=2"])) as pipeline:
        pipeline | beam.Impulse() | beam.Map(note)
    assert (tmp_path / "runs").read_text() == "ran ran ran "


def test_each_function_above_has_its_test():
    functions = [node.name for node in ast.parse(inspect.getsource(beam_internals)).body if hasattr(node, "args")]
    assert [name for name in functions if f"test_{name}" not in globals()] == []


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


def test_add_flag():
    options = PipelineOptions([])
    beam_internals.add_flag(options, "--its_own")
    found = options.get_all_options(
        add_extra_args_fn=lambda parser: parser.add_argument("--its_own", action="store_true")
    )
    assert found["its_own"] is True
