"""Tags one travel request from Python. It needs no TensorFlow."""

from pathlib import Path

import fuseline

model = fuseline.load(Path(__file__).parent / "model")
words = ["Oslo", "to", "Rome"]
(tags,) = model.run({"words": [words]})["tags"]
for word, tag in zip(words, tags, strict=True):
    print(f"{word}: {tag.decode()}")
