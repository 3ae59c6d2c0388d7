"""Writes the samples of the text and tensor recipes. All of them are synthetic: sentences come from templates.

python examples/make_recipe_samples.py
"""

import itertools
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
WHO = {
    "A dog": "Ein Hund",
    "A cat": "Eine Katze",
    "A child": "Ein Kind",
    "The old man": "Der alte Mann",
    "A young woman": "Eine junge Frau",
    "The baker": "Der Bäcker",
}
DOES = {"sleeps": "schläft", "waits": "wartet", "plays": "spielt", "sits": "sitzt", "eats": "isst"}
WHERE = {
    "outside": "draußen",
    "in the garden": "im Garten",
    "on the street": "auf der Straße",
    "under a big green tree": "unter einem großen grünen Baum",
    "in front of the small house by the river": "vor dem kleinen Haus am Fluss",
}
CITIES = ["北京", "上海", "广州", "成都", "西安", "杭州", "哈尔滨", "乌鲁木齐"]
DAYS = ["今天", "明天", "周末"]
WEATHER = ["晴", "下雨", "多云", "刮大风", "下小雪"]


def write(path: str, lines: Iterable[str]) -> None:
    (HERE / path).parent.mkdir(exist_ok=True)
    (HERE / path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


def english(scene: tuple[str, ...]) -> str:
    return " ".join(scene) + " ."


def main() -> None:
    rng = random.Random(7)
    scenes = list(itertools.product(WHO, DOES, WHERE))
    rng.shuffle(scenes)

    # The label says whether the two sentences tell of the same deed.
    others = [(rng.choice(list(WHO)), rng.choice([does, *DOES]), rng.choice(list(WHERE))) for _, does, _ in scenes]
    rows = (f"{english(a)}\t{english(b)}\t{int(a[1] == b[1])}" for a, b in zip(scenes, others, strict=True))
    write("sequences/pairs.tsv", rows)

    for name, share in (("train", scenes[:120]), ("val", scenes[120:135]), ("test", scenes[135:])):
        write(f"parallel/{name}.en", map(english, share))
        write(f"parallel/{name}.de", (f"{WHO[who]} {DOES[does]} {WHERE[where]} ." for who, does, where in share))

    days = [(city, day, rng.choice(WEATHER)) for city in CITIES for day in DAYS]
    asked = ("{}{}天气怎么样？", "{}{}要带伞吗？", "请问{}{}的天气")
    write("qa/chat.txt", (f"{form.format(*day[:2])}={''.join(day)}。" for day in days for form in asked))

    gaps = [f"{day}我想去，看看。，{city}" for city, day, _ in days]
    gaps += [f"{city}{day}，。，{weather}" for city, day, weather in days]
    gaps += [f"{who} is，{where}.，{does[:-1]}ing" for who, does, where in scenes[:20] if does != "sits"]
    write("cloze/gaps.txt", gaps)
    words = {word.lower() for phrase in [*WHO, *WHERE, "is"] for word in phrase.split()} | {does[:-1] for does in DOES}
    signs = {sign for sign in "".join(gaps) if not sign.isascii()}
    write("cloze/vocab.txt", ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "##ing", *sorted(words | signs)])

    # Noisy pictures of one bright row, whose number is the class.
    y = np.array([rng.randrange(8) for _ in range(120)])
    x = np.frombuffer(rng.randbytes(120 * 64), np.uint8).reshape(120, 8, 8) // 4
    x[np.arange(120), y] += 190
    (HERE / "tensors").mkdir(exist_ok=True)
    np.savez_compressed(HERE / "tensors/bars.npz", x=x, y=y, mean=x.mean(axis=2).astype(np.float16))


if __name__ == "__main__":
    main()
