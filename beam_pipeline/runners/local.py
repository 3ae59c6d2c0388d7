"""Beam's offline engine, FnApiRunner, running each stage once, after all that it reads has been written.

Its own scheduler serves streams too, and on a graph with several side inputs and Flattens it can stop with stages still
waiting for a watermark. Nor can the order of the stages that it lists be relied on: it varies from run to run, and may
put a side input's reader before its writer.
"""

import graphlib
from collections import Counter
from typing import Any, NamedTuple

from apache_beam.runners.portability.fn_api_runner import execution, translations
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner, RunnerResult
from apache_beam.runners.portability.fn_api_runner.worker_handlers import WorkerHandlerManager
from apache_beam.runners.runner import PipelineState
from apache_beam.runners.worker.bundle_processor import DATA_INPUT_URN, DATA_OUTPUT_URN


class _Task(NamedTuple):
    """A stage and its buffers, each by the transform that uses it."""

    stage: Any
    reads: dict[str, bytes]
    writes: dict[str, bytes]
    sides: dict[tuple[str, str], tuple[bytes, Any]]

    @property
    def needs(self) -> list[bytes]:
        return [*self.reads.values(), *(buffer for buffer, _ in self.sides.values())]


def _in_order(stages: list[Any], sides_by_writer: dict[str, Any]) -> list[_Task]:
    sides = {use: found for each in sides_by_writer.values() for use, found in each.items()}
    tasks = []
    for stage in sorted(stages, key=lambda each: sorted(step.unique_name for step in each.transforms)):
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


class LocalRunner(FnApiRunner):
    def run_stages(self, stage_context: Any, stages: list[Any]) -> Any:
        workers = WorkerHandlerManager(stage_context.components.environments, self._provision_info)
        context = execution.FnApiRunnerExecutionContext(
            stages,
            workers,
            stage_context.components,
            stage_context.safe_coders,
            stage_context.data_channel_coders,
            self._num_workers,
        )
        tasks = _in_order(stages, context.side_input_descriptors_by_stage)
        readers = Counter(buffer for task in tasks for buffer in task.needs)
        try:
            context.setup()
            for task in tasks:
                self._run_task(context, task)
                for buffer in task.needs:
                    readers[buffer] -= 1
                    if not readers[buffer]:
                        context.pcoll_buffers.pop(buffer, None)
        finally:
            workers.close_all()
        return RunnerResult(PipelineState.DONE, {})

    def _run_task(self, context: Any, task: _Task) -> None:
        if not any(
            each == translations.IMPULSE_BUFFER or each in context.pcoll_buffers for each in task.reads.values()
        ):
            return  # nothing reached it
        context.commit_side_inputs_to_state(task.sides)
        bundle = context.bundle_manager_for(task.stage)
        context.worker_handler_manager.register_process_bundle_descriptor(bundle.process_bundle_descriptor)
        inputs = {}
        for name, buffer in task.reads.items():
            inputs[name] = context.pcoll_buffers.get(buffer) or execution.ListBuffer(bundle.get_input_coder_impl(name))
            if buffer == translations.IMPULSE_BUFFER:
                inputs[name].append(execution.ENCODED_IMPULSE_VALUE)
        manager = self._get_bundle_manager(bundle)
        self._run_bundle_multiple_times_for_testing(context, manager, inputs, bundle.stage_data_outputs, {}, {})
        manager.process_bundle(inputs, bundle.stage_data_outputs, {}, {})
