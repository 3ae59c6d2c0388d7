"""Small inputs, written with TensorFlow's own classes, and the plain dict join to compare with."""

import numpy as np
import tensorflow as tf


def example(**features):
    made = tf.train.Example()
    for name, values in features.items():
        values = values if isinstance(values, list) else [values]
        feature = made.features.feature[name]
        if values:
            kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
            getattr(feature, kind).value.extend(values)
    return made


def write_items(path, items, compression=""):
    """`items` are dicts of features, or serialized records."""
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for item in items:
            writer.write(item if isinstance(item, bytes) else example(**item).SerializeToString())
    return path


def write_rows(path, rows, delimiter="\t"):
    path.write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def videos(count, seed=0):
    """Items whose frames are sometimes large enough to go by reference, and whose features vary."""
    rng = np.random.default_rng(seed)
    return [
        {
            "id": [b"v%d" % index],
            "frames": [rng.bytes(700) for _ in range(rng.integers(1, 7))],
            "tags": rng.integers(-5, 10**9, rng.integers(1, 4)).tolist(),
            **({"audio": [rng.bytes(3000)], "score": [0.5]} if index % 3 == 0 else {}),
        }
        for index in range(count)
    ]


def random_pairs(items, count, seed=0):
    rng = np.random.default_rng(seed)
    return [(f"v{a}", f"v{b}", (a + b) % 5 / 4) for a, b in rng.integers(0, items, (count, 2)).tolist()]


def dict_join(first_items, second_items, rows, label="sim"):
    """Items are dicts of lists by id."""
    return [
        {
            **{f"{name}_1": values for name, values in first_items[a].items()},
            **{f"{name}_2": values for name, values in second_items[b].items()},
            label: [float(np.float32(value))],
        }
        for a, b, value in rows
    ]


def unordered(records):
    return sorted(repr(sorted(record.items())) for record in records)


def ids_of(records, name="id"):
    return [(record[f"{name}_1"][0].decode(), record[f"{name}_2"][0].decode()) for record in records]
