import pytest

from tests.report.reporting import SCRIPT, report
from tests.support import making
from tests.support.running import pairfold


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A dataset with one of each fault, and markup wherever a user's text can go. Gives its folder and its report."""
    home = tmp_path_factory.mktemp("troubled")
    items = [
        {
            "id": b"<i>hub" if index == 0 else b"v%d" % index,
            "title": SCRIPT.encode(),
            "<img src=x>": b'"><img src="http://127.0.0.1:9/x">\x1b[2J\xe2\x80\xae%d' % (index % 2),
            "score": float("nan") if index == 7 else float("inf") if index == 8 else index / 2,
            "never": [],
            **({"rare": index} if index % 10 == 1 else {}),
        }
        for index in range(201)
    ]
    rows = [("<i>hub", f"v{index}", "<b>yes" if index % 2 else "no") for index in range(1, 201)]
    labels = making.write_rows(home / "<u>labels.tsv", [*rows, ("v1", "<script>alert(2)</script>", "no")])
    test = making.write_rows(home / "test.tsv", rows[:3])
    inputs = ["--items", making.write_items(home / "items", items), "--labels", labels, "--test-labels", test]
    folder = home / "<script>"
    pairfold("pairs", *inputs, "--label-type=text", "--header=no", "--max-rejected=1", "--output", folder)
    return folder, report(folder, home)
