"""Trains a small two-tower model on the frames of the sample, and scores it on `val`.

pairfold pairs --items examples/pairs/items.tfrecord --labels examples/pairs/labels.tsv --output out/sample
python examples/train_two_tower.py out/sample
"""

import argparse

import keras
import numpy as np
import tensorflow as tf

import beam_pipeline as pf

STEPS, WIDTH = 8, 16
FRAMES = ["frame_feature_1", "frame_feature_2"]


def split(path: str, fold: int, name: str) -> tf.data.Dataset:
    features = dict.fromkeys(FRAMES, pf.Raw("float16", (WIDTH,), steps=STEPS))
    batches = pf.load(path, fold, name, batch_size=64, features=features, only=[*FRAMES, "sim"])
    return batches.map(lambda batch: ({key: batch[key] for key in batch if key != "sim"}, batch["sim"]))


def two_towers() -> keras.Model:
    """Both sides go through one tower; the prediction is the cosine of what comes out."""
    tower = keras.layers.Dense(WIDTH, use_bias=False)
    inputs, vectors = {}, []
    for name in FRAMES:
        frames = inputs[name] = keras.Input((STEPS, WIDTH), name=name)
        length = inputs[f"{name}_length"] = keras.Input((), name=f"{name}_length")
        mean = keras.ops.sum(frames, axis=1) / keras.ops.expand_dims(length, 1)  # padding is zeros
        vectors.append(tower(mean))
    return keras.Model(inputs, keras.layers.Dot(axes=1, normalize=True)(vectors))


def labels(dataset: tf.data.Dataset) -> np.ndarray:
    return np.concatenate([label for _, label in dataset])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", help="the folder of the built sample")
    parser.add_argument("--fold", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    keras.utils.set_random_seed(0)
    train, val = (split(arguments.dataset, arguments.fold, name) for name in ("train", "val"))
    model = two_towers()
    model.compile(keras.optimizers.Adam(0.02), "mse")
    model.fit(train, validation_data=val, epochs=arguments.epochs, shuffle=False, verbose=2)

    print(f"val MSE of a constant: {labels(val).var():.4f}")  # the best one: the mean of val itself
    print(f"val MSE of the model: {model.evaluate(val, verbose=0):.4f}")


if __name__ == "__main__":
    main()
