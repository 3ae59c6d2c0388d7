"""`read`, on files that TensorFlow and other people wrote."""

import numpy as np
import pytest
import tensorflow as tf

import beam_pipeline as pf
from tests.loading.datasets import write
from tests.support.shared import shared

NUMBER = {"n": pf.Dense("int64")}


def read(*arguments, **options):
    return list(pf.read(*arguments, **options).as_numpy_iterator())


def test_dense_with_a_default_and_raw(tmp_path):
    words, chars = np.arange(120).reshape(6, 20), np.tile(np.uint8([7, 0]), (6, 50))
    rows = [{"height": 6, "char_opinion": chars.tobytes()}] * 3
    rows[:2] = rows[0] | {"word_opinion": words.ravel().tolist()}, rows[1] | {"word_opinion": None}
    features = {
        "height": pf.Dense("int64", ()),
        "word_opinion": pf.Dense("int64", (6, 20), default=-1),
        "char_opinion": pf.Raw("uint8", (6, 100)),
    }
    [batch] = read(write(tmp_path / "reviews", rows), features, batch_size=32)
    assert batch.keys() == features.keys()
    np.testing.assert_array_equal(batch["word_opinion"], [words, np.full((6, 20), -1), np.full((6, 20), -1)])
    np.testing.assert_array_equal(batch["char_opinion"], np.stack([chars] * 3), strict=True)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"word_opinion has 120 values .* needs 126"):
        read(tmp_path / "reviews", {"word_opinion": pf.Dense("int64", (6, 21), default=-1)})
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"char_opinion has a value of 600 bytes.* needs 300"):
        read(tmp_path / "reviews", {"char_opinion": pf.Raw("uint8", (3, 100))}, batch_size=32)


def test_compression_is_found_file_by_file_and_the_seed_fixes_the_order(tmp_path):
    for at, (name, compression) in enumerate([("a.gz", ""), ("b", "GZIP"), ("c", "ZLIB")]):
        write(tmp_path / name, [{"n": 20 * at + n} for n in range(20)], compression)
    write(tmp_path / "empty", [], "ZLIB")

    def order(**options):
        return read(f"{tmp_path}/*", NUMBER, batch_size=60, **options)[0]["n"].tolist()

    shuffled = order(shuffle=True, seed=888)
    assert order() == sorted(shuffled) == list(range(60))
    assert shuffled == order(shuffle=True, seed=888) != order(shuffle=True, seed=1)
    assert read(tmp_path / "empty", NUMBER) == []
    with pytest.raises(pf.PairfoldError, match="nothing to repeat"):
        pf.read(tmp_path / "empty", NUMBER, epochs=None)


def test_a_file_cut_inside_a_header_is_an_error(tmp_path):
    path = write(tmp_path / "cut", [{"n": 1}] * 2)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 5])
    with pytest.raises(tf.errors.InvalidArgumentError, match="cut short"):
        read(path, NUMBER)


def test_files_that_are_not_there_or_not_tfrecords(tmp_path):
    (tmp_path / "table").write_text("id,name\n1,a long enough line\n")
    for files, message in [([], "files is empty"), (tmp_path / "no*", "no file"), (tmp_path / "table", "not a TFRec")]:
        with pytest.raises(pf.PairfoldError, match=message):
            pf.read(files, NUMBER)


def test_real_gzip_with_features_of_no_kind():
    [batch] = read(shared("tfrecords/gzip-taxi") / "*", {"company": pf.Dense("bytes", default="?")}, batch_size=20_000)
    assert (len(batch["company"]), (batch["company"] == b"?").sum()) == (15_000, 3_402 + 1_738)


def test_real_zlib():
    folder = shared("tfrecords/zlib")
    [record] = tf.data.TFRecordDataset(str(folder / "test-3.tfr"), "ZLIB").as_numpy_iterator()
    [expected] = tf.train.Example.FromString(record).features.feature["sequence"].bytes_list.value
    [row] = read(folder / "*", {"sequence": pf.Raw("uint8", (len(expected),))})
    assert row["sequence"].tobytes() == expected


def test_real_sequence_examples():
    path = shared("tfrecords/sequence-audioset/HQ.tfrecord")
    rows = read(path, {"labels": pf.Dense("int64", (None,)), "audio_embedding": pf.Raw("uint8", (128,), steps=10)})
    for row, record in zip(rows, tf.data.TFRecordDataset(str(path)).as_numpy_iterator(), strict=True):
        example = tf.train.SequenceExample.FromString(record)
        steps = example.feature_lists.feature_list["audio_embedding"].feature
        assert row["audio_embedding"].tobytes() == b"".join(step.bytes_list.value[0] for step in steps)
        assert row["labels"].tolist() == example.context.feature["labels"].int64_list.value
