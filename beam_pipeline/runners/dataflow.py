"""What Dataflow needs, checked before anything is read, written or billed."""

from collections.abc import Mapping, Sequence
from typing import Any

from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_pipeline import storage
from beam_pipeline.errors import UsageError

# Left to itself, Beam would ask gcloud for a region and create a bucket.
_NEEDED = {"project": "PROJECT", "region": "REGION", "temp_location": "gs://BUCKET/tmp"}


def prepare(options: Any) -> None:
    cloud = options.view_as(GoogleCloudOptions)
    if missing := [f"--{name} {form}" for name, form in _NEEDED.items() if not getattr(cloud, name)]:
        raise UsageError(f"DataflowRunner needs {' and '.join(missing)}.")
    cloud.staging_location = cloud.staging_location or cloud.temp_location
    for name in ("temp_location", "staging_location"):
        scheme, _, rest = (given := getattr(cloud, name)).partition("://")
        if scheme != "gs" or not rest.partition("/")[0]:
            raise UsageError(f"--{name} {given} is not in Cloud Storage. Give one such as gs://BUCKET/tmp.")
        if "/" not in rest:  # Beam takes a bare bucket for no location at all
            setattr(cloud, name, f"{given}/tmp")


def check_paths(paths: Mapping[str, Sequence[str]]) -> None:
    for role, given in paths.items():
        for path in filter(storage.is_local, given):
            fix = "Give a gs:// URL" if role == "output" else "Copy it to a bucket and give its gs:// URL"
            raise UsageError(f"--{role} {path} is on this machine, which Dataflow's workers cannot see. {fix}.")
