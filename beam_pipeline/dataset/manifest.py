"""manifest.json: what a dataset holds. docs/format.md describes every key."""

import dataclasses
import json
import posixpath
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.errors import DataError

FORMAT = 1
NAME = "manifest.json"


@dataclass(frozen=True)
class Feature:
    """A feature's type (bytes, float or int64) and bounds on its number of values; absence counts as 0."""

    type: str
    min_length: int = 1
    max_length: int = 1
    list: bool = False  # a list, even if no record has more than one value
    sequence: bool = False  # a feature list of a SequenceExample, with one value a step
    pad: int = 0  # what a list of ids is padded with
    dtype: str | None = None  # the NumPy type that loaders give, where it is not the stored one
    shape: tuple[int, ...] | None = None  # the one bytes value is a raw little-endian array of this shape and `dtype`


@dataclass(frozen=True)
class DataFile:
    """`bytes` and `crc32c` are those of the stored file, compressed or not."""

    path: str
    records: int
    bytes: int
    crc32c: str


@dataclass(frozen=True)
class Fold:
    name: str
    splits: dict[str, list[str]]  # train, and those of val, mixed and test that the split has
    leakage: dict[str, int] | None = None  # val, share_an_item, share_both_items, same_pair
    mean_label: dict[str, float] = field(default_factory=dict)  # by split, for numeric labels


@dataclass(frozen=True)
class Manifest:
    recipe: str
    settings: dict[str, Any]
    inputs: list[dict[str, Any]]  # role, path, bytes
    features: dict[str, Feature]
    counts: dict[str, int]  # read, written, rejected, filtered, generated, bad_items
    files: list[DataFile]
    folds: list[Fold]
    record: str = "Example"  # or SequenceExample
    compression: str = "none"
    label: str | None = None  # the label's feature
    id_features: list[str] = field(default_factory=list)  # the features that hold a pair's two ids
    side_files: dict[str, DataFile] = field(default_factory=dict)  # by name: rejected.jsonl, schema.pbtxt, vocab.txt...
    vocabularies: dict[str, dict[str, int]] = field(default_factory=dict)  # by file name: size, and special ids
    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    test_leakage: dict[str, int] | None = None  # test, share_an_item, share_both_items, same_pair
    mean_label: float | None = None  # of every record but test
    warnings: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)

    def records(self, paths: list[str]) -> int:
        wanted = set(paths)
        return sum(file.records for file in self.files if file.path in wanted)

    def to_dict(self) -> dict[str, Any]:
        plain = {"format": FORMAT, **dataclasses.asdict(self)}
        defaults = dataclasses.asdict(Feature("", -1, -1))
        for feature in plain["features"].values():
            for key in [key for key, value in feature.items() if value == defaults[key]]:
                del feature[key]
        return plain

    def to_json(self) -> bytes:
        return json.dumps(self.to_dict(), indent=1).encode() + b"\n"

    @classmethod
    def from_json(cls, data: bytes, where: str) -> "Manifest":
        try:
            plain = json.loads(data)
            version = plain["format"]
            manifest = _parse(plain) if version == FORMAT else None
            paths = manifest._paths() if manifest else []
            outside = [path for path in paths if _leaves(path)]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(f"{where} is not a pairfold manifest ({error!r}). Build the dataset again.") from None
        if manifest is None:
            raise DataError(f"{where} has format {version!r}, and this pairfold reads {FORMAT}. Upgrade pairfold.")
        if outside:
            raise DataError(f"{where} names {outside[0]!r}, which is outside the dataset. Build the dataset again.")
        if unlisted := set(paths) - {file.path for file in [*manifest.files, *manifest.side_files.values()]}:
            raise DataError(f"{where}: a fold uses {min(unlisted)!r}, which it does not list. Build the dataset again.")
        return manifest

    def _paths(self) -> list[str]:
        in_folds = [path for fold in self.folds for paths in fold.splits.values() for path in paths]
        return [file.path for file in [*self.files, *self.side_files.values()]] + in_folds


def _leaves(path: str) -> bool:
    return posixpath.isabs(path) or "://" in path or "\\" in path or ".." in path.split("/")


def _make(kind: type, plain: dict[str, Any], **parsed: Any) -> Any:
    """Unknown keys are passed over: a later release may add some without changing the format."""
    names = {each.name for each in dataclasses.fields(kind)}
    return kind(**{key: value for key, value in plain.items() if key in names} | parsed)


def _parse(plain: dict[str, Any]) -> Manifest:
    return _make(
        Manifest,
        plain,
        features={
            name: _make(Feature, each, shape=tuple(each["shape"]) if "shape" in each else None)
            for name, each in plain["features"].items()
        },
        files=[_make(DataFile, each) for each in plain["files"]],
        side_files={name: _make(DataFile, each) for name, each in plain["side_files"].items()},
        folds=[_make(Fold, each) for each in plain["folds"]],
    )
