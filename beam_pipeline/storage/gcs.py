"""gs://, through Google's client."""

import contextlib
import os
from collections.abc import Iterator
from typing import IO, Any

import requests
from google.api_core.exceptions import Forbidden, GoogleAPIError, NotFound
from google.auth.exceptions import GoogleAuthError
from google.cloud import storage

from beam_pipeline.storage.backend import NO_BUCKET, File, bucket_and_key


class Gcs:
    errors: tuple[type[Exception], ...] = (GoogleAPIError, GoogleAuthError, requests.RequestException)

    def __init__(self) -> None:
        emulated = "STORAGE_EMULATOR_HOST" in os.environ
        self._gcs = storage.Client.create_anonymous_client() if emulated else storage.Client(project=None)

    def explain(self, error: Exception) -> str | None:
        if isinstance(error, NotFound):
            return "it was removed during the run." if "No such object" in str(error) else NO_BUCKET
        if isinstance(error, Forbidden):
            return f"access is denied. Check the account's roles on the bucket. ({error.message})"
        return None

    def _blob(self, path: str) -> Any:
        bucket, key = bucket_and_key(path)
        return self._gcs.bucket(bucket).blob(key)

    def stat(self, path: str) -> File | None:
        bucket, key = bucket_and_key(path)
        blob = self._gcs.bucket(bucket).get_blob(key) if key else None
        return None if blob is None else File(path, blob.size, str(blob.generation))

    def list(self, prefix: str) -> Iterator[File]:
        bucket, key = bucket_and_key(prefix)
        for blob in self._gcs.list_blobs(bucket, prefix=key):
            yield File(f"gs://{bucket}/{blob.name}", blob.size, str(blob.generation))

    def read(self, path: str, start: int, stop: int) -> bytes:
        return self._blob(path).download_as_bytes(start=start, end=stop - 1, raw_download=True, checksum=None)

    def upload(self, source: IO[bytes], path: str) -> None:
        self._blob(path).upload_from_file(source, size=os.fstat(source.fileno()).st_size, checksum="crc32c")

    def remove(self, path: str) -> None:
        with contextlib.suppress(NotFound):
            self._blob(path).delete()
