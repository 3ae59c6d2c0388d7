"""From the sample to a trained model, as a user would go."""

import re
import runpy
import sys

import tensorflow as tf

from tests.support.running import SAMPLE, pairfold
from tests.support.shared import ROOT


def test_two_towers_beat_a_constant(tmp_path, monkeypatch, capsys, request):
    request.addfinalizer(lambda: tf.random.set_seed(None))  # the example sets it, and the order of `load` follows it
    pairfold("pairs", *SAMPLE, "--output", tmp_path / "sample")
    monkeypatch.setattr(sys, "argv", ["train_two_tower.py", str(tmp_path / "sample"), "--epochs=5"])
    runpy.run_path(str(ROOT / "examples/train_two_tower.py"), run_name="__main__")
    scores = dict(re.findall(r"val MSE of (.+): (.+)", capsys.readouterr().out))
    assert float(scores["the model"]) < float(scores["a constant"]) / 2
