"""Worker processes for Beam's FnApiRunner, reached over pipes.

Beam's own subprocess workers listen on every network interface without authentication, import Beam again, lose the
pipeline's options, break on a path with a space, and hang the run when one is killed. These are forked from the
launcher, and each runs Beam's embedded worker.
"""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_fn_api_pb2 as fn_api
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.data_plane import InMemoryDataChannel

from beam_pipeline.errors import DataError
from beam_pipeline.runners import beam_internals, progress
from beam_pipeline.runners.pile import Pile

_START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # a fork is not safe on macOS


def _take_data(channel: InMemoryDataChannel, instruction: str) -> bytes:
    return fn_api.Elements(data=channel.input_elements(instruction, None)).SerializeToString()


class _LauncherState:
    """A worker's way to read side inputs, which the launcher holds."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def process_instruction_id(self, _: str) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def get_raw(self, key: fn_api.StateKey, token: bytes | None = None) -> tuple[bytes, bytes | None]:
        self._pipe.send(("state", key.SerializeToString(), token))
        return self._pipe.recv()


def _inputs(pipe: Connection, instruction: str, first: bytes) -> Iterator[fn_api.Elements.Data]:
    """A worker's first share of a stage's input, and then whatever it gets from the launcher's Pile."""
    yield from fn_api.Elements.FromString(first).data
    pipe.send(("more",))
    while share := pipe.recv():
        yield fn_api.Elements.Data(instruction_id=instruction, transform_id=share[0], data=share[1])
        pipe.send(("more",))


def _end_with_launcher() -> None:
    if launcher := multiprocessing.parent_process():
        launcher.join()
        os.kill(os.getpid(), signal.SIGKILL)


def _serve(pipe: Connection, options: PipelineOptions) -> None:
    FileSystems.set_options(options)  # a spawned process inherits nothing, and these name the object store
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the launcher's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    gc.freeze()  # so that a collection looks only at what a bundle made
    manager = worker_handlers.WorkerHandlerManager({}, None)
    worker = worker_handlers.EmbeddedWorkerHandler(None, _LauncherState(pipe), None, manager)
    with (
        beam_internals.ending_bundles_promptly(),
        progress.listening(lambda *news: pipe.send(("progress", *news))),
        contextlib.suppress(EOFError),
    ):
        while True:
            instruction, description, data = pipe.recv()
            request = fn_api.InstructionRequest.FromString(instruction)
            manager.register_process_bundle_descriptor(fn_api.ProcessBundleDescriptor.FromString(description))
            beam_internals.receive(worker.data_conn.inverse(), _inputs(pipe, request.instruction_id, data))
            try:
                response = worker.push(request).get()
            except Exception:
                pipe.send(("failed", traceback.format_exc()))
                return
            pipe.send(("done", response.SerializeToString(), _take_data(worker.data_conn, request.instruction_id)))
            # Beam would keep the stage's steps for a further bundle, and with them its last elements and their files.
            worker.stop_worker()
            gc.collect()


class _Pool:
    def __init__(self, size: int, options: PipelineOptions, pile: Pile) -> None:
        context: Any = multiprocessing.get_context(_START_METHOD)
        self.processes: list[Any] = []
        self.idle: list[tuple[Any, Connection]] = []
        self.failure: Exception | None = None
        self.pile = pile
        self._lock = threading.Lock()
        for _ in range(size):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, options), daemon=True)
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


class _Handler(worker_handlers.EmbeddedWorkerHandler):
    """The launcher's end of one worker."""

    def __init__(self, pool: _Pool, *arguments: object) -> None:
        super().__init__(*arguments)
        self._pool, (self._process, self._pipe) = pool, pool.idle.pop()

    def push(self, request: fn_api.InstructionRequest) -> worker_handlers.ControlFuture:
        if not request.HasField("process_bundle"):
            return super().push(request)
        try:
            return worker_handlers.ControlFuture(request.instruction_id, self._run(request))
        except (EOFError, ConnectionError):
            self._process.join(1)
            code = self._process.exitcode
            how = f"was killed by signal {-code}" if code and code < 0 else f"ended with status {code}"
            raise self._pool.fail(DataError(f"a worker {how}. If memory ran out, pass fewer --workers.")) from None

    def _run(self, request: fn_api.InstructionRequest) -> fn_api.InstructionResponse:
        stage = self.bundle_processor_cache.fns[request.process_bundle.process_bundle_descriptor_id]
        data = _take_data(self.data_conn.inverse(), request.instruction_id)
        self._pipe.send((request.SerializeToString(), stage.SerializeToString(), data))
        while True:
            match self._pipe.recv():
                case "state", key, token:
                    self._pipe.send(self.state.get_raw(fn_api.StateKey.FromString(key), token))
                case ("more",):
                    self._pipe.send(self._pool.pile.take())
                case "progress", *news:
                    progress.report(*news)
                case "failed", text:
                    raise self._pool.fail(RuntimeError(text))
                case "done", response, data:
                    beam_internals.receive(self.data_conn, fn_api.Elements.FromString(data).data)
                    return fn_api.InstructionResponse.FromString(response)


@contextlib.contextmanager
def worker_processes(count: int, options: PipelineOptions, pile: Pile) -> Iterator[None]:
    """Within the block, one run of the pile's LocalRunner uses these. Enter it before starting any thread: it forks."""
    pool = _Pool(count, options, pile)
    register = worker_handlers.WorkerHandler.register_environment(python_urns.EMBEDDED_PYTHON, None)
    register(lambda *arguments: _Handler(pool, *arguments))
    try:
        yield
    finally:
        register(worker_handlers.EmbeddedWorkerHandler)
        pool.stop()
