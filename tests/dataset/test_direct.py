import errno
import fcntl
import itertools
import os
import random
import types

import pytest

from beam_pipeline.dataset import direct


def write(path, data, step):
    def chunks():
        reused = bytearray(step)
        for start in range(0, len(data), step):
            piece = data[start : start + step]
            reused[: len(piece)] = piece
            yield memoryview(reused)[: len(piece)]

    with open(path, "wb") as file, direct.direct_writes(file.fileno()) as write:
        for chunk in chunks():
            write(chunk)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(direct, "BLOCK", 8192)


@pytest.mark.parametrize("size", [0, 1, 8192, 8193, 200_000])
@pytest.mark.parametrize("step", [777, 30_000])
def test_the_file_holds_the_chunks(tmp_path, size, step):
    data = random.Random(size).randbytes(size)
    assert write(tmp_path / "file", data, step) == data


@pytest.mark.parametrize("size", [25_000, 200_000])
def test_an_early_flush_that_fails_is_not_lost(tmp_path, monkeypatch, size):
    faults = [OSError(errno.EIO, "Input/output error")]

    def failing_once(_):
        if faults:
            raise faults.pop()

    monkeypatch.setattr(direct, "FLUSH_EVERY", 20_000)
    monkeypatch.setattr(os, "fsync", failing_once)
    with pytest.raises(OSError, match="Input/output"):
        write(tmp_path / "file", bytes(size), 5000)


def test_a_file_system_that_refuses_direct_writes_or_writes_in_part(tmp_path, monkeypatch):
    real = os.write

    def fussy(descriptor, data):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & direct._DIRECT:
            raise OSError(errno.EINVAL, "Invalid argument")
        return real(descriptor, data[:1000])

    monkeypatch.setattr(os, "write", fussy)
    data = random.Random(0).randbytes(50_000)
    assert write(tmp_path / "file", data, 5000) == data


@pytest.mark.skipif(not direct._DIRECT, reason="this system has no direct writes")
def test_a_wait_for_the_disk_is_followed_by_a_spell_of_writing_to_the_cache(tmp_path, monkeypatch):
    seen, clock = [], itertools.count()  # each write takes a second
    monkeypatch.setattr(direct, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command, flags=0: seen.append(bool(flags & direct._DIRECT)) or 0)
    with open(tmp_path / "file", "wb") as sink:
        file = direct._File(sink.fileno())
        for waited in (0, 1, 1, 1, 1, 0, 0):
            file.write(memoryview(bytes(direct.BLOCK)))
            file.waited(waited)
    assert seen[1:] == [True, True, False, False, False, True, True]


@pytest.mark.parametrize("size", [10, 50_000])
def test_a_full_disk_is_not_lost_in_the_second_thread(size):
    full = pytest.raises(OSError, match="No space left")
    with open("/dev/full", "wb") as file, full, direct.direct_writes(file.fileno()) as write:
        write(bytes(size))
