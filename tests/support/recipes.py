"""The arguments that build each recipe's bundled sample, but for --output."""

from tests.support.shared import ROOT

EXAMPLES = ROOT / "examples"


def _both(name):
    return f"{EXAMPLES}/parallel/{name}.en,{EXAMPLES}/parallel/{name}.de"


RECIPES = {
    "sequences": ["sequences", "--input", f"{EXAMPLES}/sequences/pairs.tsv", "--sequences", "2"],
    "parallel": ["parallel", "--input", _both("train"), "--val-input", _both("val"), "--test-input", _both("test")],
    "qa": ["qa", "--input", f"{EXAMPLES}/qa/chat.txt"],
    "cloze": ["cloze", "--input", f"{EXAMPLES}/cloze/gaps.txt", "--vocab", f"{EXAMPLES}/cloze/vocab.txt"],
    "tensors": ["tensors", "--input", f"{EXAMPLES}/tensors/bars.npz"],
}


def tokens(folder, name="vocab.txt"):
    """A dataset's vocabulary. Only a line feed ends a token."""
    return (folder / name).read_bytes().decode().split("\n")[:-1]


def saved(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
