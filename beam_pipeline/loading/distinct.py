"""Batches in which no id repeats."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence

_WINDOW = 1024  # the most batches that are being filled at once


def first_fit(records: Iterable[tuple[bytes, Sequence[Hashable]]], size: int, most_bytes: int) -> Iterator[list[bytes]]:
    """Puts each record into the oldest batch that has room and none of its keys.

    The oldest batch is given when it is full. It is given short when too many batches or bytes wait behind it, as
    happens when a key is in more than one record of every `size`.
    """
    waiting: deque[tuple[list[bytes], list[Hashable]]] = deque()
    given = held = 0
    full = 0  # bit i is set if waiting[i] is full
    # For each key of a waiting record: the value of `given` when it was last seen, and the batches that had it then.
    places: dict[Hashable, tuple[int, int]] = {}
    for record, keys in records:
        closed = full
        for key in keys:
            if key in places:
                then, batches = places[key]
                closed |= batches >> (given - then)
        bit = ~closed & (closed + 1)  # the lowest that is clear
        position = bit.bit_length() - 1
        if position == len(waiting):
            waiting.append(([], []))
        batch, its_keys = waiting[position]
        batch.append(record)
        its_keys.extend(keys)
        held += len(record)
        for key in keys:
            then, batches = places.get(key, (given, 0))
            places[key] = given, batches >> (given - then) | bit
        if len(batch) == size:
            full |= bit
        while full & 1 or len(waiting) > _WINDOW or (held > most_bytes and len(waiting) > 2):
            batch, its_keys = waiting.popleft()
            given, full, held = given + 1, full >> 1, held - sum(map(len, batch))
            for key in its_keys:
                if key in places and not places[key][1] >> (given - places[key][0]):
                    del places[key]
            yield batch
    yield from (batch for batch, _ in waiting)
