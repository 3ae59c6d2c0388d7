"""Runs a pipeline's steps one after another on lists, for the hundreds of tiny builds that test what is written.

Most of such a build's time on a real runner goes into serializing its graph and setting up each stage. This has
neither, and so no coders. tests/conftest.py says which tests use it. tests/combinations, and the tests with
two workers, check that it agrees with the real one.
"""

import shutil
from collections import defaultdict
from types import SimpleNamespace

import apache_beam as beam
from apache_beam.runners import common
from apache_beam.transforms import userstate
from apache_beam.transforms.sideinputs import SideInputMap
from apache_beam.transforms.window import GlobalWindows

from beam_pipeline.runners import beam_internals


class _Output(common.Receiver):
    def __init__(self):
        self.elements = []

    def receive(self, element):
        self.elements.append(element)


class _Steps(beam.pipeline.PipelineVisitor):
    def __init__(self):
        self._elements = {}  # by PCollection, each in its window

    def visit_transform(self, node):
        given = [element for each in node.inputs for element in self._elements.get(each, ())]
        found = {None: given} if isinstance(node.transform, beam.Flatten) else self._apply(node, given)
        for tag, output in node.outputs.items():
            self._elements[output] = found.get(tag, [])

    def _apply(self, node, given):
        if isinstance(node.transform, beam.Impulse):
            return {None: [GlobalWindows.windowed_value(b"")]}
        if isinstance(node.transform, beam.GroupByKey):
            groups = defaultdict(list)
            for element in given:
                groups[element.value[0]].append(element.value[1])
            return {None: list(map(GlobalWindows.windowed_value, groups.items()))}
        return self._call(node, given) if given else {}

    def _call(self, node, given):
        step, outputs = node.transform, defaultdict(_Output)
        views = ((type(each), each._view_options(), self._elements[each.pvalue]) for each in node.side_inputs)
        sides = [SideInputMap(*view) for view in views]
        arguments = step.fn, step.args, step.kwargs, sides, node.inputs[0].windowing, outputs, node.full_label
        state = SimpleNamespace(get_state=lambda *_: None) if userstate.is_stateful_dofn(step.fn) else None
        runner = common.DoFnRunner(*arguments, user_state_context=state)
        runner.setup()
        runner.start()
        for element in given:
            runner.process(element)
        runner.finish()
        runner.teardown()
        return {tag: output.elements for tag, output in outputs.items()}


def run_plainly(runner, build, workers, scratch):
    """In place of `Runner._run_here`."""
    with beam_internals.remembering_signatures():
        pipeline = beam.Pipeline(beam.runners.PipelineRunner(), runner.options)
        shutil.rmtree(pipeline.local_tempdir)
        build(pipeline)
        pipeline.visit(_Steps())
