"""What must hold on every runner. `flags` are those that choose it."""

from tests.support import making
from tests.support.running import digests, in_process_of_its_own, manifest, pairfold


def same_as_local(flags, arguments, folder):
    pairfold(*arguments, "--output", folder / "local", "--workers", 1)
    done = in_process_of_its_own(*arguments, "--output", folder / "there", *flags)
    assert "Traceback" not in done.err
    assert digests(folder / "there") == digests(folder / "local")
    assert manifest(folder / "there") == manifest(folder / "local")
    pairfold("verify", folder / "there")


def a_users_error_reads_as_it_does_locally(flags, job, folder):
    labels = making.write_rows(folder / "labels.tsv", [("v1", "v2", 1), ("v1", "nobody", 0)])
    arguments = [*job[:-1], labels, "--output", folder / "out"]
    local = pairfold(*arguments, "--workers", 1, status=1).err
    found = in_process_of_its_own(*arguments, *flags, status=1).err
    assert "labels.tsv:2  no item has id nobody" in found
    assert found.splitlines()[1:] == local[local.index("error: ") :].splitlines()
    no_dataset(folder / "out")


def no_dataset(folder):
    assert not [*folder.rglob("*.tfrecord"), *folder.rglob("manifest.json")]
