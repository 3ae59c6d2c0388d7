"""From a run's facts and files to its manifest."""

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
from beam_pipeline.transforms.facts import Facts
from beam_pipeline.transforms.job import Job
from beam_pipeline.transforms.rejects import BAD_ITEM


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
    describe: Callable[[Facts], Description]
    noun: str = "rows"


def settings_of(recipe: Any, output: Output) -> dict[str, Any]:
    """A recipe's dataclass and the output's settings, named as their flags are. The files are listed elsewhere."""
    own = dataclasses.asdict(recipe)
    split, text = own.pop("split"), own.pop("text", {})
    own.pop("patterns")
    settings = {"split_by": split.pop("by"), **split, **own}
    for role, options in text.items():
        settings |= {f"{role.replace('-', '_')}_{name}": value for name, value in options.items() if value is not None}
    settings |= {name: value for name, value in dataclasses.asdict(output).items() if name not in ("path", "overwrite")}
    return json.loads(json.dumps(settings))


def split_rows(facts: Facts) -> int:
    """How many rows the split divided."""
    return facts.rows.total() - facts.counts["generated"] - facts.counts["unsplit"]


def manifest_of(
    job: Job,
    contents: Contents,
    facts: Facts,
    described: Description,
    files: dict[DataFile, int],
    side_files: dict[str, DataFile],
) -> Manifest:
    """`files` gives each file's part."""
    names = contents.split.names(split_rows(facts))
    folds = [_fold(index, name, contents.split, facts, files, described) for index, name in enumerate(names)]
    tested = facts.rows[parts.TEST] if described.has_leakage else 0
    counts = {
        "read": facts.counts["read"],
        "written": facts.rows.total() - facts.counts["generated"],
        "rejected": facts.rejected.total() - facts.rejected[BAD_ITEM],
        "filtered": facts.counts["filtered"],
        "generated": facts.counts["generated"],
        "bad_items": facts.rejected[BAD_ITEM],
    }
    stored = sum(file.records for file, part in files.items() if not parts.is_copy(part) or _in_first_fold(part))
    if counts["read"] != counts["written"] + counts["rejected"] + counts["filtered"] or stored != facts.rows.total():
        raise RuntimeError(f"rows went missing on the way: {counts}, and the files hold {stored}")
    has_more_than_test = contents.split.by != "none" or facts.counts["read"] > facts.counts[parts.Role.TEST.name]
    return Manifest(
        recipe=contents.recipe,
        settings=contents.settings,
        inputs=[{"role": each.role, "path": each.shown, "bytes": each.file.size} for each in job.inputs()],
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
        rejected=dict(sorted(facts.rejected.items())),
        test_leakage=leakage.figures(facts.leakage, leakage.TEST, tested) if tested else None,
        mean_label=_mean_label(facts, [part for part in facts.rows if part != parts.TEST]),
        warnings=[*sorted(facts.warnings), *described.warnings, *(_empty_splits(folds) if has_more_than_test else ())],
        versions={"pairfold": beam_pipeline.__version__, **described.versions},
    )


def _in_first_fold(part: int) -> bool:
    return parts.copy(0, 0) <= part < parts.copy(1, 0)


def _fold(
    index: int, name: str, split: Split, facts: Facts, files: dict[DataFile, int], described: Description
) -> Fold:
    known = np.array(sorted(facts.rows))
    roles = parts.split_in(known, index)
    splits, means, sizes = {}, {}, Counter[str]()
    for position, role in enumerate(parts.SPLITS[: {"none": 1, "item": 3}.get(split.by, 2)]):
        members = known[roles == position].tolist()
        stored = {*members, parts.copy(index, position)}
        splits[role] = [file.path for file, part in files.items() if part in stored]
        sizes[role] = sum(facts.rows[part] for part in members)
        if (mean := _mean_label(facts, members)) is not None:
            means[role] = mean
    if facts.rows[parts.TEST]:
        splits["test"] = [file.path for file, part in files.items() if part == parts.TEST]
    leaks = leakage.figures(facts.leakage, index, sizes["val"]) if described.has_leakage else None
    return Fold(name, splits, leaks, means)


def _mean_label(facts: Facts, members: list[int]) -> float | None:
    labelled = [part for part in members if part in facts.labels]
    rows = sum(facts.rows[part] for part in labelled)
    return round(sum(facts.labels[part] for part in labelled) / rows, 6) if rows else None


def _empty_splits(folds: list[Fold]) -> list[str]:
    warnings = []
    for split in ("val", "train"):
        if empty := [fold.name for fold in folds if fold.splits.get(split) == []]:
            fix = " Use fewer --folds or another --split-by." if len(folds) > 1 else ""
            warnings.append(f"{split} is empty in fold {', '.join(empty)}.{fix}")
    return warnings
