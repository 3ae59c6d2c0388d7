"""What every object store must be able to do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Protocol


@dataclass(frozen=True)
class File:
    """A file as it was when listed. `stamp` changes whenever the content does.

    `partitions` holds the `key=value` folders between the file and the folder or first wildcard that matched it.
    """

    path: str
    size: int
    stamp: str = ""
    partitions: tuple[tuple[str, str | None], ...] = field(default=(), compare=False)


class Backend(Protocol):
    """Paths are whole URLs. `errors` are the client's own, which the caller turns into ours."""

    errors: tuple[type[Exception], ...]

    def explain(self, error: Exception) -> str | None:
        """The cause and its fix, for those of `errors` that are common mistakes."""

    def stat(self, path: str) -> File | None: ...

    def list(self, prefix: str) -> Iterator[File]: ...

    def read(self, path: str, start: int, stop: int) -> bytes: ...

    def upload(self, source: IO[bytes], path: str) -> None: ...

    def remove(self, path: str) -> None: ...


NO_BUCKET = "its bucket does not exist. Check the name, or create the bucket."


def bucket_and_key(path: str) -> tuple[str, str]:
    bucket, _, key = path.partition("://")[2].partition("/")
    return bucket, key
