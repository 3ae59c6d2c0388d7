"""Beam's offline engine, FnApiRunner, running each stage once, after all that it reads has been written.

Beam's own scheduler serves streams too, and orders stages by watermarks. Our graphs run under it, but one more side
input or Flatten can leave its stages waiting for each other. A batch job needs only a topological order.
"""

import graphlib
from collections import Counter
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

from apache_beam.runners.portability.fn_api_runner import execution, fn_runner, translations, worker_handlers
from apache_beam.runners.runner import PipelineState
from apache_beam.runners.worker.bundle_processor import DATA_INPUT_URN, DATA_OUTPUT_URN

from beam_pipeline.runners.beam_internals import run_bundle
from beam_pipeline.runners.pile import Pile
from beam_pipeline.runners.spent_files import Holders


class _Task(NamedTuple):
    """A stage, with the ids of the buffers that it reads and writes. The keys are the names of its transforms."""

    stage: translations.Stage
    reads: dict[str, bytes]
    writes: dict[str, bytes]
    sides: translations.DataSideInput

    @property
    def needs(self) -> list[bytes]:
        return [*self.reads.values(), *(buffer for buffer, _ in self.sides.values())]

    @property
    def only_forwards(self) -> bool:
        stored = translations.IMPULSE_BUFFER not in self.reads.values()
        return stored and (len(self.stage.transforms), len(self.reads), len(self.writes)) == (2, 1, 1)


def _in_order(context: execution.FnApiRunnerExecutionContext) -> list[_Task]:
    sides = {use: found for each in context.side_input_descriptors_by_stage.values() for use, found in each.items()}
    tasks = []
    for stage in sorted(context.stages.values(), key=lambda each: sorted(step.unique_name for step in each.transforms)):
        names = {step.unique_name for step in stage.transforms}
        reads, writes = (
            {step.unique_name: step.spec.payload for step in stage.transforms if step.spec.urn == urn}
            for urn in (DATA_INPUT_URN, DATA_OUTPUT_URN)
        )
        tasks.append(_Task(stage, reads, writes, {use: found for use, found in sides.items() if use[0] in names}))
    earlier = {
        index: [other for other, writer in enumerate(tasks) if set(writer.writes.values()) & set(task.needs)]
        for index, task in enumerate(tasks)
    }
    return [tasks[index] for index in graphlib.TopologicalSorter(earlier).static_order()]


def _noting(get_buffer: Callable[[bytes, str], Any], holders: Holders) -> Callable[[bytes, str], Any]:
    """In place of a stage's `get_buffer`, through which Beam appends all that the stage gives."""

    def noted(buffer: bytes, name: str) -> SimpleNamespace:
        def append(elements: bytes) -> None:
            holders.note(buffer, elements)
            get_buffer(buffer, name).append(elements)

        return SimpleNamespace(append=append)

    return noted


class LocalRunner(fn_runner.FnApiRunner):
    """It removes the tables' files in the folder `scratch` once they are spent. `pile` is that of its workers."""

    def __init__(self, workers: int = 1, scratch: str | None = None, pile: Pile | None = None) -> None:
        super().__init__()
        self.workers, self._scratch, self._pile = workers, scratch, pile

    def run_stages(self, graph: translations.TransformContext, stages: list) -> fn_runner.RunnerResult:
        handlers = worker_handlers.WorkerHandlerManager(
            graph.components.environments, fn_runner.ExtendedProvisionInfo()
        )
        context = execution.FnApiRunnerExecutionContext(
            stages, handlers, graph.components, graph.safe_coders, graph.data_channel_coders, self.workers
        )
        tasks = _in_order(context)
        readers = Counter(buffer for task in tasks for buffer in task.needs)
        holders = Holders(self._scratch)
        try:
            context.setup()
            for task in tasks:
                if set(task.reads.values()) & {translations.IMPULSE_BUFFER, *context.pcoll_buffers}:
                    self._run_task(context, task, holders)
                for buffer in task.needs:
                    readers[buffer] -= 1
                    if not readers[buffer]:
                        context.pcoll_buffers.pop(buffer, None)
                        holders.release(buffer)
        finally:
            holders.close()
            handlers.close_all()
        return fn_runner.RunnerResult(PipelineState.DONE, {})

    def _run_task(self, context: execution.FnApiRunnerExecutionContext, task: _Task, holders: Holders) -> None:
        context.commit_side_inputs_to_state(task.sides)
        bundle = context.bundle_manager_for(task.stage)
        bundle.get_buffer = _noting(bundle.get_buffer, holders)
        context.worker_handler_manager.register_process_bundle_descriptor(bundle.process_bundle_descriptor)
        if task.only_forwards:
            # Such a stage would only decode and encode the elements of a Flatten, on their way to a GroupByKey.
            [source], [(name, target)] = task.reads.values(), task.writes.items()
            for elements in context.pcoll_buffers[source]:
                bundle.get_buffer(target, name).append(elements)
            return
        inputs = {}
        for name, buffer in task.reads.items():
            inputs[name] = context.pcoll_buffers.get(buffer) or execution.ListBuffer(bundle.get_input_coder_impl(name))
            if buffer == translations.IMPULSE_BUFFER:
                inputs[name].append(execution.ENCODED_IMPULSE_VALUE)
        run_bundle(self, bundle, self._pile.dealing(inputs) if self._pile else inputs)
