"""s3://, through boto3."""

import contextlib
import sys
from collections.abc import Iterator
from typing import IO, Any

import boto3
import botocore.exceptions

from beam_pipeline.storage.backend import NO_BUCKET, File, bucket_and_key

_READ_TRIES = 3


def _client() -> Any:
    """Beam's --s3_* options count where a pipeline has set them; otherwise boto3 reads its own configuration."""
    beam_files = sys.modules.get("apache_beam.io.filesystems")
    if beam_files and beam_files.FileSystems._pipeline_options:
        from apache_beam.io.aws.clients.s3.boto3_client import Client

        return Client(beam_files.FileSystems._pipeline_options).client
    return boto3.session.Session().client("s3")


class S3:
    errors: tuple[type[Exception], ...] = (
        botocore.exceptions.BotoCoreError,
        botocore.exceptions.ClientError,
        boto3.exceptions.Boto3Error,
    )

    def __init__(self) -> None:
        self._s3 = _client()

    def explain(self, error: Exception) -> str | None:
        text = str(error)  # an upload's error has its code only here
        if isinstance(error, botocore.exceptions.NoCredentialsError):
            return "there are no AWS credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        if "(NoSuchBucket)" in text:
            return NO_BUCKET
        if "(403)" in text or "(AccessDenied)" in text:
            return "access is denied. Check the credentials, which must also be allowed to list the bucket."
        return None

    def stat(self, path: str) -> File | None:
        bucket, key = bucket_and_key(path)
        if not key:
            return None
        try:
            head = self._s3.head_object(Bucket=bucket, Key=key)
        except botocore.exceptions.ClientError as error:
            if error.response["Error"]["Code"] in ("404", "NoSuchKey"):
                return None
            raise
        return File(path, head["ContentLength"], head["ETag"])

    def list(self, prefix: str) -> Iterator[File]:
        bucket, key = bucket_and_key(prefix)
        for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key):
            for found in page.get("Contents", []):
                yield File(f"s3://{bucket}/{found['Key']}", found["Size"], found["ETag"])

    def read(self, path: str, start: int, stop: int) -> bytes:
        bucket, key = bucket_and_key(path)
        request = {"Bucket": bucket, "Key": key, "Range": f"bytes={start}-{stop - 1}"}
        for _ in range(_READ_TRIES - 1):
            body = self._s3.get_object(**request)["Body"]
            with contextlib.suppress(botocore.exceptions.BotoCoreError):  # boto3 retries a request, but not its body
                return body.read()
        return self._s3.get_object(**request)["Body"].read()

    def upload(self, source: IO[bytes], path: str) -> None:
        self._s3.upload_fileobj(source, *bucket_and_key(path))

    def remove(self, path: str) -> None:
        bucket, key = bucket_and_key(path)
        self._s3.delete_object(Bucket=bucket, Key=key)
