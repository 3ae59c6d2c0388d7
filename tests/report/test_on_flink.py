import pytest

from tests.report.reporting import Report, report
from tests.support import flink
from tests.support.running import SAMPLE, in_process_of_its_own, pairfold

pytestmark = pytest.mark.cluster


def test_flink_gives_the_figures_of_a_local_run(tmp_path):
    pairfold("pairs", *SAMPLE, "--output", tmp_path / "out", "--workers", 1)
    local, theirs = report(tmp_path / "out", tmp_path), Report(tmp_path / "flink.html")
    with flink.cluster(tmp_path / "state") as cluster:
        in_process_of_its_own("report", tmp_path / "out", "--output", theirs.path, *cluster.beam_flags)
    for section in ("attention", "folds", "labels", "items", "samples"):
        assert theirs.section(section) == local.section(section)
    assert theirs.features()["title_1"] == local.features()["title_1"]
    assert theirs.features()["sim"].num_stats.mean == pytest.approx(local.features()["sim"].num_stats.mean)
