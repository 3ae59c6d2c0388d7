"""Dealing a stage's input to the local workers as they get through it.

Beam gives each worker an equal number of elements at the start. Elements differ in their cost and cores in their speed,
so one worker would then wait for another at the end of every stage.
"""

from collections import deque
from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

_SHARES_A_WORKER = 32


class Pile:
    """The shares of the running stage's input that no worker has yet, each with the name of the step that reads it."""

    def __init__(self) -> None:
        self._shares = deque[tuple[str, bytes]]()

    def dealing(self, buffers: Mapping[str, Any]) -> dict[str, Any]:
        """In place of Beam's buffers. They give each worker one share, and put the others here."""
        return {name: SimpleNamespace(partition=partial(self._deal, name, each)) for name, each in buffers.items()}

    def _deal(self, name: str, buffer: Any, workers: int) -> list[list[bytes]]:
        shares = [share for part in buffer.partition(workers * _SHARES_A_WORKER) for share in part if share]
        self._shares += ((name, share) for share in shares[workers:])
        return [shares[at : at + 1] for at in range(workers)]

    def take(self) -> tuple[str, bytes] | None:
        try:
            return self._shares.popleft()
        except IndexError:
            return None
