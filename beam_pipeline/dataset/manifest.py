"""manifest.json: what a dataset holds. docs/format.md describes every key."""

import dataclasses
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from beam_pipeline.errors import DataError

FORMAT = 1
NAME = "manifest.json"
_LEAKS = ("share_an_item", "share_both_items", "same_pair")

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Dtype = Annotated[str, Meta(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128))\Z")]


@dataclass(frozen=True)
class _Version:
    format: Annotated[int, Meta(ge=1)]


@dataclass(frozen=True)
class Feature:
    """A feature's type (bytes, float or int64) and bounds on its number of values; absence counts as 0."""

    type: Annotated[str, Meta(pattern=r"^(bytes|float|int64)\Z")]
    min_length: Count = 1
    max_length: Count = 1
    list: bool = False  # a list, even if no record has more than one value
    sequence: bool = False  # a feature list of a SequenceExample, with one value a step
    pad: Count = 0  # what a list of ids is padded with
    dtype: _Dtype | None = None  # the NumPy type that loaders give, where it is not the stored one
    shape: tuple[Count, ...] | None = None  # the bytes value is a raw little-endian array of this shape and `dtype`


@dataclass(frozen=True)
class DataFile:
    """`bytes` and `crc32c` are those of the stored file, compressed or not."""

    path: str
    records: Count
    bytes: Count
    crc32c: Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]


@dataclass(frozen=True)
class Fold:
    name: str
    splits: dict[str, list[str]]  # train, and those of val, mixed and test that the split has
    leakage: dict[str, int] | None = None  # val, share_an_item, share_both_items, same_pair, and any others
    mean_label: dict[str, float] = field(default_factory=dict)  # by split, for numeric labels


@dataclass(frozen=True)
class Manifest:
    recipe: str
    settings: dict[str, Any]
    inputs: list[dict[str, Any]]  # role, path, bytes
    features: dict[str, Feature]
    counts: dict[str, Count]  # read, written, rejected, filtered, generated, bad_items
    files: list[DataFile]
    folds: Annotated[list[Fold], Meta(min_length=1)]
    record: Annotated[str, Meta(pattern=r"^(Example|SequenceExample)\Z")] = "Example"
    compression: Annotated[str, Meta(pattern=r"^(none|gzip)\Z")] = "none"
    label: str | None = None  # the label's feature
    id_features: list[str] = field(default_factory=list)  # the features that hold the ids, one for each side
    side_files: dict[str, DataFile] = field(default_factory=dict)  # by name: rejected.jsonl, schema.pbtxt, vocab.txt...
    vocabularies: dict[str, dict[str, int]] = field(default_factory=dict)  # by file name: size, and special ids
    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    test_leakage: dict[str, int] | None = None  # test, share_an_item, share_both_items, same_pair
    mean_label: float | None = None  # of every record but test
    warnings: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    mining: dict[str, Any] | None = None  # how hard negatives were mined; left out of the file if none were

    def records(self, paths: list[str]) -> int:
        wanted = set(paths)
        return sum(file.records for file in self.files if file.path in wanted)

    def to_dict(self) -> dict[str, Any]:
        plain = {"format": FORMAT, **dataclasses.asdict(self)}
        defaults = dataclasses.asdict(Feature("", -1, -1))
        for feature in plain["features"].values():
            for key in [key for key, value in feature.items() if value == defaults[key]]:
                del feature[key]
        if self.mining is None:
            del plain["mining"]
        return plain

    def to_json(self) -> bytes:
        return json.dumps(self.to_dict(), indent=1).encode() + b"\n"

    @classmethod
    def from_json(cls, data: bytes, where: str) -> "Manifest":
        """Checks every key. Unknown ones are passed over: a later release may add some without changing the format."""
        try:
            plain = json.loads(data)
            if (version := msgspec.convert(plain, _Version).format) != FORMAT:
                raise DataError(f"{where} has format {version}, and this pairfold reads {FORMAT}. Upgrade pairfold.")
            manifest = msgspec.convert(plain, cls)
            if not (fault := next(_faults(manifest, plain), None)):
                return manifest
        except DataError:
            raise
        except msgspec.ValidationError as error:
            fault = _with_key(str(error), plain)
        except (ValueError, RecursionError) as error:
            fault = str(error)
        raise DataError(f"{where} is not a pairfold manifest, or is damaged: {fault}. Copy or build the dataset again.")


def _with_key(message: str, plain: Any) -> str:
    """msgspec writes a dict's key as `[...]`. The key at fault is the first that fails when it is alone in its dict."""
    if found := re.search(r"at `\$([\w.[\]]*?)\[\.\.\.\]", message):
        entries = plain
        for name, index in re.findall(r"\.(\w+)|\[(\d+)", found[1]):
            entries = entries[name or int(index)]
        for key, value in entries.copy().items():
            entries.clear()
            entries[key] = value
            try:
                msgspec.convert(plain, Manifest)
            except msgspec.ValidationError as error:
                if found[0] in str(error):
                    return message.replace("[...]", f".{key}", 1)
    return message


def _faults(manifest: Manifest, plain: dict[str, Any]) -> Iterator[str]:
    """What the types cannot say: how keys must agree with each other, and which ones have a default only in Python."""
    yield from _missing(plain, "", "record", "compression", "label", "id_features", "side_files", "vocabularies")
    for name, feature in manifest.features.items():
        yield from _missing(plain["features"][name], f".features.{name}", "min_length", "max_length")
        if feature.min_length > feature.max_length:
            yield f"`min_length` is above `max_length` - at `$.features.{name}`"
        if feature.shape is not None and (feature.type != "bytes" or not feature.dtype):
            yield f"`shape` needs a `dtype` and the `type` bytes - at `$.features.{name}`"
    for key, names in (("label", [manifest.label]), ("id_features", manifest.id_features)):
        yield from (f"`features` has no {name!r} - at `$.{key}`" for name in {*names} - {None, *manifest.features})
    for key, files in (("files", manifest.files), ("side_files", manifest.side_files.values())):
        yield from (
            f"the `path` {file.path!r} is outside the dataset - at `$.{key}`" for file in files if _leaves(file)
        )
    listed, first = {file.path for file in manifest.files}, manifest.folds[0]
    for at, fold in enumerate(manifest.folds):
        for split, paths in fold.splits.items():
            yield from (
                f"`files` has no `path` {path!r} - at `$.folds[{at}].splits.{split}`" for path in {*paths} - listed
            )
        if fold.splits.keys() != first.splits.keys() or (fold.leakage is None) != (first.leakage is None):
            yield f"the `splits` or the `leakage` have other keys than in the first fold - at `$.folds[{at}]`"
        yield from _missing(fold.leakage, f".folds[{at}].leakage", "val", *_LEAKS)
    yield from _missing(manifest.test_leakage, ".test_leakage", "test", *_LEAKS)


def _missing(found: dict[str, Any] | None, where: str, *keys: str) -> list[str]:
    return [f"`{key}` is missing - at `${where}`" for key in keys if found is not None and key not in found]


def _leaves(file: DataFile) -> bool:
    return bool(re.search(r"://|[\\\0]", file.path) or {"", ".", ".."} & set(file.path.split("/")))
