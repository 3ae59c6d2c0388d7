import errno
import fcntl
import os
import random
import time

import pytest

from beam_pipeline.dataset import direct


def write(path, data, step, flush=True):
    def chunks():
        reused = bytearray(step)
        for start in range(0, len(data), step):
            piece = data[start : start + step]
            reused[: len(piece)] = piece
            yield memoryview(reused)[: len(piece)]

    with open(path, "wb") as file:
        direct.write_directly(file.fileno(), chunks(), flush)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(direct, "BLOCK", 8192)


@pytest.mark.parametrize("size", [0, 1, 8192, 8193, 200_000])
@pytest.mark.parametrize("step", [777, 30_000])
def test_the_file_holds_the_chunks(tmp_path, size, step):
    data = random.Random(size).randbytes(size)
    assert write(tmp_path / "file", data, step) == data


def test_a_block_is_not_filled_again_while_a_slow_disk_has_yet_to_take_it(tmp_path, monkeypatch):
    real, data = os.write, random.Random(0).randbytes(200_000)
    monkeypatch.setattr(os, "write", lambda *given: time.sleep(0.002) or real(*given))
    assert write(tmp_path / "file", data, 30_000) == data


def test_a_file_system_that_refuses_direct_writes_or_writes_in_part(tmp_path, monkeypatch):
    real = os.write

    def fussy(descriptor, data):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & direct._DIRECT:
            raise OSError(errno.EINVAL, "Invalid argument")
        return real(descriptor, data[:1000])

    monkeypatch.setattr(os, "write", fussy)
    data = random.Random(0).randbytes(50_000)
    assert write(tmp_path / "file", data, 5000) == data


@pytest.mark.parametrize("size", [10, 10_000, 50_000])
def test_a_full_disk_is_not_lost_in_the_second_thread(size):
    with open("/dev/full", "wb") as file, pytest.raises(OSError, match="No space left"):
        direct.write_directly(file.fileno(), [bytes(size)], False)


@pytest.mark.skipif(not direct._DIRECT, reason="only direct writes are flushed early")
def test_a_failure_that_only_an_early_flush_reports_is_not_lost(tmp_path, monkeypatch):
    def failing(_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(fcntl, "fcntl", lambda *_: 0)  # the folder's file system may refuse direct writes
    monkeypatch.setattr(os, "fdatasync", failing)
    assert write(tmp_path / "file", bytes(50_000), 5000, flush=False) == bytes(50_000)
    with pytest.raises(OSError, match="Input/output"):
        write(tmp_path / "file", bytes(50_000), 5000)
