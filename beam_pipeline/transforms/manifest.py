"""From a run's counts and files to its manifest."""

import dataclasses
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import beam_pipeline
from beam_pipeline.dataset.manifest import DataFile, Feature, Fold, Manifest
from beam_pipeline.dataset.output import Output
from beam_pipeline.folds import leakage, parts
from beam_pipeline.folds.split import Split
from beam_pipeline.transforms.counts import Counts, RowCounts, Totals, Warnings
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.rejects import BAD_ITEM, Rejections
from beam_pipeline.transforms.shards import PartCounts


@dataclass
class LeakageCounts(Counts):
    tally: leakage.Tally = field(default_factory=Counter)


@dataclass(frozen=True)
class Description:
    """What only the recipe can say about its dataset. The fields are the manifest's."""

    features: dict[str, Feature]
    record: str = "Example"
    label: str | None = None
    id_features: list[str] = field(default_factory=list)
    side_files: dict[str, bytes] = field(default_factory=dict)
    vocabularies: dict[str, dict[str, int]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    hints: list[str] = field(default_factory=list)  # lines for the error, should too many rows be rejected
    has_leakage: bool = False


@dataclass(frozen=True)
class Contents:
    """What is being written. `describe` may raise a DataError, which ends the run before any file is written."""

    recipe: str
    settings: dict[str, Any]
    split: Split
    describe: Callable[[Totals], Description]
    noun: str = "rows"
    has_own_steps: bool = False  # a user's steps may have dropped or added rows without counting them


def settings_of(recipe: Any, output: Output) -> dict[str, Any]:
    """A recipe's dataclass and the output's settings, named as their flags are. The files are listed elsewhere."""
    own = dataclasses.asdict(recipe)
    split, text = own.pop("split"), own.pop("text", {})
    own.pop("patterns")
    settings = {"split_by": split.pop("by"), **split}
    for name, value in own.items():
        settings |= value if dataclasses.is_dataclass(getattr(recipe, name)) else {name: value}
    for role, options in text.items():
        settings |= {f"{role.replace('-', '_')}_{name}": value for name, value in options.items() if value is not None}
    settings |= {name: value for name, value in dataclasses.asdict(output).items() if name not in ("path", "overwrite")}
    return json.loads(json.dumps(settings))


def split_rows(totals: Totals) -> int:
    """How many rows the split divided."""
    return totals[PartCounts].rows.total() - totals[RowCounts].unsplit


def manifest_of(
    job: Job,
    contents: Contents,
    totals: Totals,
    described: Description,
    files: dict[DataFile, int],
    side_files: dict[str, DataFile],
) -> Manifest:
    """`files` gives each file's part."""
    rows, by_part, rejected = totals[RowCounts], totals[PartCounts], totals[Rejections]
    names = contents.split.names(split_rows(totals))
    folds = [_fold(index, name, contents.split, totals, files, described) for index, name in enumerate(names)]
    tested = by_part.rows[parts.TEST] if described.has_leakage else 0
    counts = {
        "read": rows.read.total(),
        "written": by_part.rows.total() - rows.generated,
        "rejected": rejected.rows,
        "filtered": rows.filtered,
        "generated": rows.generated,
        "bad_items": rejected.reasons[BAD_ITEM],
    }
    stored = sum(file.records for file, part in files.items() if not parts.is_copy(part) or _in_first_fold(part))
    if counts["read"] != counts["written"] + counts["rejected"] + counts["filtered"] or stored != by_part.rows.total():
        raise RuntimeError(f"rows went missing on the way: {counts}, and the files hold {stored}")
    has_more_than_test = contents.split.by != "none" or counts["read"] > rows.read[parts.Role.TEST]
    return Manifest(
        recipe=contents.recipe,
        settings=contents.settings,
        inputs=[{"role": each.flag, "path": each.shown, "bytes": each.file.size} for each in job.inputs()],
        features=described.features,
        counts=counts,
        files=list(files),
        folds=folds,
        record=described.record,
        compression=job.output.compression,
        label=described.label,
        id_features=described.id_features,
        side_files=side_files,
        vocabularies=described.vocabularies,
        rejected=dict(sorted(rejected.reasons.items())),
        test_leakage=leakage.figures(totals[LeakageCounts].tally, leakage.TEST, tested) if tested else None,
        mean_label=_mean_label(by_part, [part for part in by_part.rows if part != parts.TEST]),
        warnings=[
            *sorted(totals[Warnings].texts),
            *described.warnings,
            *(_empty_splits(folds) if has_more_than_test else ()),
        ],
        versions={"pairfold": beam_pipeline.__version__, **described.versions},
    )


def _in_first_fold(part: int) -> bool:
    return parts.copy(0, 0) <= part < parts.copy(1, 0)


def _fold(
    index: int, name: str, split: Split, totals: Totals, files: dict[DataFile, int], described: Description
) -> Fold:
    by_part = totals[PartCounts]
    known = np.array(sorted(by_part.rows))
    roles = parts.split_in(known, index)
    splits, means, sizes = {}, {}, Counter[str]()
    for position, role in enumerate(parts.SPLITS[: {"none": 1, "item": 3}.get(split.by, 2)]):
        members = known[roles == position].tolist()
        stored = {*members, parts.copy(index, position)}
        splits[role] = [file.path for file, part in files.items() if part in stored]
        sizes[role] = sum(by_part.rows[part] for part in members)
        if (mean := _mean_label(by_part, members)) is not None:
            means[role] = mean
    if by_part.rows[parts.TEST]:
        splits["test"] = [file.path for file, part in files.items() if part == parts.TEST]
    leaks = leakage.figures(totals[LeakageCounts].tally, index, sizes["val"]) if described.has_leakage else None
    return Fold(name, splits, leaks, means)


def _mean_label(by_part: PartCounts, members: list[int]) -> float | None:
    labelled = [part for part in members if part in by_part.label_sums]
    rows = sum(by_part.rows[part] for part in labelled)
    return round(sum(by_part.label_sums[part] for part in labelled) / rows, 6) if rows else None


def _empty_splits(folds: list[Fold]) -> list[str]:
    warnings = []
    for split in ("val", "train"):
        if empty := [fold.name for fold in folds if fold.splits.get(split) == []]:
            fix = " Use fewer --folds or another --split-by." if len(folds) > 1 else ""
            warnings.append(f"{split} is empty in fold {', '.join(empty)}.{fix}")
    return warnings
