"""A pairs job whose items have values of over 2 kB: a local run carries those by reference, and a cluster cannot."""

from tests.support import making

ITEMS, PAIRS = 600, 2000


def arguments(folder, pairs=PAIRS):
    """The command, but for --output. The items are large enough to be read in several spans."""
    folder.mkdir(parents=True, exist_ok=True)
    items = making.write_items(folder / "items.tfrecord", making.videos(ITEMS))
    labels = making.write_rows(folder / f"labels-{pairs}.tsv", making.random_pairs(ITEMS, pairs))
    return ["pairs", "--items", items, "--labels", labels]
