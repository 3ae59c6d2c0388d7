"""Beam's offline engine, FnApiRunner, running each stage once and in order.

Its own scheduler serves streams too. On a graph with several side inputs and Flattens it can stop with stages still
waiting for a watermark. A batch job needs none: a stage is ready when those before it are done.
"""

from collections import Counter
from typing import Any

from apache_beam.runners.portability.fn_api_runner import execution, translations
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner, RunnerResult
from apache_beam.runners.portability.fn_api_runner.worker_handlers import WorkerHandlerManager
from apache_beam.runners.runner import PipelineState
from apache_beam.runners.worker.bundle_processor import DATA_INPUT_URN


class LocalRunner(FnApiRunner):
    def run_stages(self, stage_context: Any, stages: list[Any]) -> Any:
        reads = {
            stage.name: {
                each.unique_name: each.spec.payload for each in stage.transforms if each.spec.urn == DATA_INPUT_URN
            }
            for stage in stages
        }
        readers = Counter(buffer for inputs in reads.values() for buffer in inputs.values())
        workers = WorkerHandlerManager(stage_context.components.environments, self._provision_info)
        context = execution.FnApiRunnerExecutionContext(
            stages,
            workers,
            stage_context.components,
            stage_context.safe_coders,
            stage_context.data_channel_coders,
            self._num_workers,
        )
        try:
            context.setup()
            for stage in stages:  # Beam has sorted them
                self._run_stage(context, stage, reads[stage.name])
                context.commit_side_inputs_to_state(context.side_input_descriptors_by_stage[stage.name])
                for buffer in reads[stage.name].values():
                    readers[buffer] -= 1
                    if not readers[buffer]:
                        context.pcoll_buffers.pop(buffer, None)
        finally:
            workers.close_all()
        return RunnerResult(PipelineState.DONE, {})

    def _run_stage(self, context: Any, stage: Any, reads: dict[str, bytes]) -> None:
        if not any(
            buffer == translations.IMPULSE_BUFFER or buffer in context.pcoll_buffers for buffer in reads.values()
        ):
            return  # nothing reached it
        bundle = context.bundle_manager_for(stage)
        context.worker_handler_manager.register_process_bundle_descriptor(bundle.process_bundle_descriptor)
        inputs = {}
        for name, buffer in reads.items():
            inputs[name] = context.pcoll_buffers.get(buffer) or execution.ListBuffer(bundle.get_input_coder_impl(name))
            if buffer == translations.IMPULSE_BUFFER:
                inputs[name].append(execution.ENCODED_IMPULSE_VALUE)
        manager = self._get_bundle_manager(bundle)
        self._run_bundle_multiple_times_for_testing(context, manager, inputs, bundle.stage_data_outputs, {}, {})
        manager.process_bundle(inputs, bundle.stage_data_outputs, {}, {})
