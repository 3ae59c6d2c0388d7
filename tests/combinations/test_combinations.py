"""Random combinations of flags, over three generations of --keep-folds. PAIRFOLD_SEEDS=200 tries more of them."""

import os
from unittest import mock

import pytest

from beam_pipeline.runners.launch import Runner
from tests.combinations import checks
from tests.combinations.world import SPLITS, Choice, weeks
from tests.support.plain_runner import run_plainly
from tests.support.running import digests, pairfold
from tests.support.shortcuts import shortcuts


@pytest.mark.parametrize("seed", range(int(os.environ.get("PAIRFOLD_SEEDS", len(SPLITS)))))
def test_every_generation_is_right(seed, tmp_path):
    choice, out, before = Choice.drawn(seed), tmp_path / "out", {}
    print(choice)
    for number, week in enumerate(weeks(seed, choice)):
        split = ["--keep-folds", out, "--seed", number] if number else choice.split_flags()
        inputs = week.write(tmp_path / f"week-{number}", choice)
        flags = [*split, *choice.audit_flags(), *choice.negative_flags()]
        with shortcuts(), mock.patch.object(Runner, "_run_here", run_plainly):
            pairfold("pairs", *inputs, *flags, "--output", out, "--overwrite")
        built = checks.Built(out, week, choice)
        for check in checks.ALL:
            check(built)
        if not choice.keeps:
            break

        now = checks.places(built)
        moved = [thing for thing in now.keys() & before.keys() if not now[thing] & before[thing]]
        if number == 2 and choice.merges and moved:
            assert any("moved" in warning for warning in built.manifest["warnings"])
            assert len(moved) < len(now) / 2
        else:
            assert not moved
        # Items, groups and hashed pairs are remembered while they are away. Other pairs are kept from week to week.
        before = now if choice.split in ("stratified", "shuffle") else before | now

    # The real runner builds the last generation again.
    pairfold("pairs", "--config", out / "job.toml", "--output", tmp_path / "again")
    assert digests(tmp_path / "again") == digests(out)
