import random

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_pipeline.errors import DataError
from beam_pipeline.records import encode, references, splice, strings, wire
from beam_pipeline.records.tfrecord import Block
from tests.support.making import example
from tests.support.running import as_dict

NAMES = st.one_of(st.text(max_size=6), st.sampled_from(["id", "a", "a_1", "n" * 125, "n" * 126, "长" * 6000]))
BYTES = st.one_of(st.binary(max_size=8), st.sampled_from([b"x" * 126, b"\n" * 2100, b"\0" * 17000]))
LISTS = st.one_of(
    st.tuples(st.just(1), st.one_of(st.lists(BYTES, max_size=3), st.just([b"ab"] * 70))),
    st.tuples(st.just(2), st.lists(st.floats(width=32, allow_nan=False), max_size=4)),
    st.tuples(st.just(3), st.lists(st.integers(-(2**63), 2**63 - 1), max_size=4)),
    st.just((0, [])),
)
FEATURES = st.dictionaries(NAMES, LISTS, max_size=4)


def varint(number, padded=False):
    number, out = number % 2**64, bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out) + (bytes([number | 0x80, 0]) if padded and len(out) < 3 else bytes([number]))


def serialize(features, rng, oddness):
    """A valid encoding that, at each choice, differs from protobuf's with this probability."""

    def odd():
        return rng.random() < oddness

    def field(number, content):
        return varint(number << 3 | 2) + varint(len(content), odd()) + content

    def unknown():
        return b"\x78\x07" if odd() else b""

    def feature(kind, values):
        if kind == 0:
            return b""
        pieces = [each if kind == 1 else np.float32(each).tobytes() if kind == 2 else varint(each) for each in values]
        if kind == 1 or odd():
            body = [field(1, each) for each in pieces]
        elif odd():
            body = [(b"\x0d" if kind == 2 else b"\x08") + each for each in pieces]  # not packed
        else:
            body = [field(1, b"".join(pieces))] if pieces or odd() else []
        overridden = field(kind % 3 + 1, b"") if odd() else b""
        if odd():
            return overridden + field(kind, b"".join(body[:1])) + field(kind, b"".join(body[1:]))
        return overridden + field(kind, b"".join(body) + unknown()) + unknown()

    entries = []
    for name, (kind, values) in features.items():
        key, value = field(1, name.encode()), field(2, feature(kind, values))
        if odd():
            entries.append(field(1, key + field(2, feature(3, [9]))))  # replaced by the next
        entries.append(field(1, key if kind == 0 and odd() else value + key if odd() else key + value))
    if odd():
        return field(1, b"".join(entries[:1])) + field(1, b"".join(entries[1:])) + (unknown() if entries else b"")
    return field(1, b"".join(entries) + unknown()) if entries or odd() else b""


def scan(records):
    return wire.scan(Block.of(pa.array(records, strings.BYTES)), "items")


@settings(max_examples=300)
@given(st.lists(FEATURES, min_size=1, max_size=4), st.sampled_from([0, 0.05, 0.4]), st.booleans(), st.integers(0, 99))
def test_the_splice_equals_protobufs_result(tmp_path_factory, items, oddness, by_reference, seed):
    rng, folder = random.Random(seed), tmp_path_factory.getbasetemp()
    records = [serialize(features, rng, oddness) for features in items]
    entries = scan(records)
    (folder / "7").write_bytes(b"pad" + entries.block.data.tobytes())
    first, second = splice.renamed(entries, ["_1", "_2"], splice.Location(7, 3) if by_reference else None)
    backwards = np.arange(len(records))[::-1]
    label = encode.entries("sim", pa.array([0.25] * len(records)))
    filler = references.Filler(lambda source: str(folder / str(source)))
    spliced = strings.cut(*filler.fill(*splice.record([first, [each.take(backwards) for each in second]], label)))
    filler.close()

    for got, *pair in zip(spliced.to_pylist(), records, reversed(records), strict=True):
        expected = example(sim=0.25)
        for suffix, record in zip(("_1", "_2"), pair, strict=True):
            for name, feature in tf.train.Example.FromString(record).features.feature.items():
                expected.features.feature[name + suffix].CopyFrom(feature)
        expected.DiscardUnknownFields()
        assert tf.train.Example.FromString(got) == expected
        assert len(got) == expected.ByteSize()
    found = zip(entries.record, entries.name, entries.kind, entries.count, strict=True)
    assert {(record, entries.names[name]): (kind, count) for record, name, kind, count in found} == {
        (index, name): (kind, len(values)) for index, each in enumerate(items) for name, (kind, values) in each.items()
    }


def test_features_are_in_an_order_fixed_by_their_names():
    features = {"b": (3, [1]), "a": (1, [b"x"]), "ab": (2, [1.0])}
    records = [serialize(dict(each), random.Random(0), 0) for each in (features.items(), reversed(features.items()))]
    one, other = next(splice.renamed(scan(records), ["_1"]))[0].to_pylist()
    assert one == other
    assert one.index(b"a_1") < one.index(b"ab_1") < one.rindex(b"b_1")


def test_ids_are_bytes_or_the_decimal_text_of_an_integer():
    ids = [b"007", 2**63 - 1, -12, 0, b"", 1.5, [1, 2], []]
    found, text = scan([example(id=each).SerializeToString() for each in ids] + [b""]).ids("id")
    assert (found.tolist(), text.to_pylist()) == ([0, 1, 2, 3], [b"007", b"9223372036854775807", b"-12", b"0"])


def test_mutated_records_are_read_as_protobuf_reads_them_or_refused():
    rng, refused = random.Random(5), 0
    good = example(id=b"a", f=[1.5, 2.0], n=[1, -300], s=[b"x" * 130, b""], many=[b"k"] * 66, e=[]).SerializeToString()
    for _ in range(2500):
        record = bytearray(good)
        for _ in range(rng.choice([1, 1, 2, 4])):
            at = rng.randrange(len(record))
            record[at : at + rng.choice([0, 1, 1, 1, 3])] = [
                rng.choice([0, 1, 2, 10, 18, 26, 128, 255, rng.randrange(256)])
            ]
        try:
            body = next(splice.renamed(scan([good, bytes(record), good]), [""]))[0]
        except DataError:
            refused += 1
            continue
        expected = as_dict(tf.train.Example.FromString(bytes(record)))
        got = as_dict(tf.train.Example.FromString(encode.field(encode.FIELD_1, body)[1].as_py()))
        assert repr(sorted(got.items())) == repr(sorted(expected.items()))
    assert 500 < refused < 2400


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"plain text, not protobuf", "is not a tf.Example"),
        (b"\x18\x05", "some other protobuf message"),
        (b"\x0a\x0b\x0a\x09\x0a\x01a\x12\x04\x12\x02\x08\x01", "some other protobuf message"),  # an integer as a float
        (b"\x0a\x09\x0a\x07\x0a\x01a\x12\x00\x18\x01", "some other protobuf message"),  # protobuf drops this entry
        (b"\x0a\x07\x0a\x05\x0a\x01\xff\x12\x00", "is not a tf.Example"),  # a name that is not UTF-8
        (tf.train.SequenceExample(feature_lists={"feature_list": {"a": {}}}).SerializeToString(), "SequenceExample"),
        (example(**{f"f{index}": 1 for index in range(10_001)}).SerializeToString(), "more than 10,000 features"),
    ],
    ids=range(7),
)
def test_other_records_are_refused_with_the_cause(record, cause):
    with pytest.raises(DataError, match=cause):
        scan([record])


@given(st.lists(st.tuples(*(st.none() | each for each in (st.text(), st.lists(st.integers(-(2**63), 2**63 - 1)))))))
def test_columns_encode_as_protobuf_would(rows):
    rows = [("", []), *rows]
    columns = {"t": pa.array([row[0] for row in rows]), "n": pa.array([row[1] for row in rows], pa.list_(pa.int64()))}
    for (text, numbers), record in zip(rows, encode.examples(columns).to_pylist(), strict=True):
        expected = example(**({} if text is None else {"t": text.encode()}))
        if numbers is not None:
            expected.features.feature["n"].int64_list.value.extend(numbers)
        assert as_dict(tf.train.Example.FromString(record)) == as_dict(expected)


@pytest.mark.parametrize("bits", range(0, 64, 7))
def test_integers_that_all_take_equally_many_bytes_encode_as_protobuf_would(bits):
    for values in ([1 << bits, (1 << min(bits + 7, 64)) - 1], [(1 << bits) - 1, 1 << bits]):
        numbers = np.array(values, np.uint64).view(np.int64).tolist()
        expected = tf.train.Example(features={"feature": {"n": {"int64_list": {"value": numbers}}}})
        assert encode.examples({"n": pa.array([numbers])}).to_pylist() == [expected.SerializeToString()]


_CELLS = {
    pa.binary(): BYTES,
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.float32(): st.floats(width=32),
    pa.null(): st.none(),
}
_CELLS |= {
    pa.list_(kind): st.builds(lambda value, count: [value] * count, cells, st.sampled_from([0, 1, 2, 31, 32, 70]))
    for kind, cells in _CELLS.items()
} | {pa.list_(pa.null()): st.just([])}


@settings(max_examples=200)
@given(st.dictionaries(NAMES, st.sampled_from(list(_CELLS)), min_size=1, max_size=4), st.integers(1, 4), st.data())
def test_the_encoder_tells_the_entries_that_a_scan_finds(kinds, rows, data):
    columns = {
        name: pa.array([data.draw(st.none() | _CELLS[kind]) for _ in range(rows + 1)], kind)[1:]
        for name, kind in kinds.items()
    }
    told, found = wire.of_columns(columns), scan(encode.examples(columns).to_pylist())
    assert (told.block.records(), told.names) == (found.block.records(), found.names)
    for each in vars(found).keys() - {"block", "names"}:
        assert getattr(told, each).tolist() == getattr(found, each).tolist(), each
