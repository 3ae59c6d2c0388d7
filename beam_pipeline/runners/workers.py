"""Worker processes for Beam's FnApiRunner, reached over pipes.

Beam's own subprocess workers listen on every network interface without authentication, import Beam again, lose the
pipeline's options, break on a path with a space, and hang the run when one is killed. These are forked from the
launcher, and each runs Beam's embedded worker.
"""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import types
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner.worker_handlers import (
    ControlFuture,
    EmbeddedWorkerHandler,
    WorkerHandler,
)
from apache_beam.runners.worker import statesampler

from beam_pipeline.errors import DataError
from beam_pipeline.runners import progress


def _take_data(channel: Any, instruction: str) -> bytes:
    return fn_api.Elements(data=channel.input_elements(instruction, None)).SerializeToString()


def _give_data(channel: Any, serialized: bytes) -> None:
    channel._inputs.extend(fn_api.Elements.FromString(serialized).data)


class _LauncherState:
    """Side inputs, which the launcher holds."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def process_instruction_id(self, _: str) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def get_raw(self, key: Any, token: bytes | None = None) -> tuple[bytes, bytes | None]:
        self._pipe.send(("state", key.SerializeToString(), token))
        return self._pipe.recv()


def _end_with_launcher() -> None:
    if launcher := multiprocessing.parent_process():
        launcher.join()
        os._exit(1)


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the launcher's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    # A bundle ends only when its sampling thread next wakes, which by default is up to 200 ms later.
    statesampler.StateSampler = functools.partial(statesampler.StateSampler, sampling_period_ms=10)
    stages: dict[str, Any] = {}
    manager = types.SimpleNamespace(_process_bundle_descriptors=stages)
    worker = EmbeddedWorkerHandler(None, _LauncherState(pipe), None, manager)
    with progress.listening(lambda *news: pipe.send(("progress", *news))), contextlib.suppress(EOFError):
        while True:
            instruction, description, data = pipe.recv()
            request = fn_api.InstructionRequest.FromString(instruction)
            stage = fn_api.ProcessBundleDescriptor.FromString(description)
            stages[stage.id] = stage
            _give_data(worker.data_conn.inverse(), data)
            try:
                response = worker.push(request).get()
            except Exception:
                pipe.send(("failed", traceback.format_exc()))
                return
            pipe.send(("done", response.SerializeToString(), _take_data(worker.data_conn, request.instruction_id)))


class _Pool:
    def __init__(self, size: int) -> None:
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self.processes: list[Any] = []
        self.idle: list[tuple[Any, Connection]] = []
        self.failure: Exception | None = None
        self._lock = threading.Lock()
        for _ in range(size):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,), daemon=True)
            process.start()
            theirs.close()
            self.processes.append(process)
            self.idle.append((process, ours))

    def fail(self, error: Exception) -> Exception:
        """Stops every worker at once, and gives the first failure: the later ones only follow from it."""
        with self._lock:
            self.failure = self.failure or error
            self.stop()
            return self.failure

    def stop(self) -> None:
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.join()


class _Handler(EmbeddedWorkerHandler):
    """The launcher's end of one worker."""

    def __init__(self, pool: _Pool, payload: None, state: Any, provision: Any, manager: Any) -> None:
        super().__init__(payload, state, provision, manager)
        self._pool, self._stages = pool, manager._process_bundle_descriptors
        self._process, self._pipe = pool.idle.pop()

    def push(self, request: Any) -> Any:
        if not request.HasField("process_bundle"):
            return super().push(request)
        try:
            return ControlFuture(request.instruction_id, self._run(request))
        except (EOFError, ConnectionError):
            self._process.join(1)
            code = self._process.exitcode
            how = f"was killed by signal {-code}" if code and code < 0 else f"ended with status {code}"
            raise self._pool.fail(DataError(f"a worker {how}. If memory ran out, pass fewer --workers.")) from None

    def _run(self, request: Any) -> Any:
        stage = self._stages[request.process_bundle.process_bundle_descriptor_id]
        data = _take_data(self.data_conn.inverse(), request.instruction_id)
        self._pipe.send((request.SerializeToString(), stage.SerializeToString(), data))
        while True:
            match self._pipe.recv():
                case "state", key, token:
                    self._pipe.send(self.state.get_raw(fn_api.StateKey.FromString(key), token))
                case "progress", *news:
                    progress.report(*news)
                case "failed", text:
                    raise self._pool.fail(RuntimeError(text))
                case "done", response, data:
                    _give_data(self.data_conn, data)
                    return fn_api.InstructionResponse.FromString(response)


@contextlib.contextmanager
def worker_processes(count: int) -> Iterator[None]:
    """Within the block, one FnApiRunner run uses these. Enter it before starting any thread: it forks."""
    pool = _Pool(count)
    handlers, urn = WorkerHandler._registered_environments, python_urns.EMBEDDED_PYTHON
    original = handlers[urn]
    handlers[urn] = (lambda *arguments: _Handler(pool, *arguments), None)
    try:
        yield
    finally:
        handlers[urn] = original
        pool.stop()
