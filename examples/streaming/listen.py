"""Spots the word "stop" in two streams of text that arrive in pieces, with a session for each."""

from pathlib import Path

import fuseline

ARRIVALS = [
    ("left", "please st"),
    ("right", "the sh"),
    ("left", "op here"),
    ("right", "op is near the bus s"),
    ("right", "top"),
]


def main() -> None:
    model = fuseline.load(Path(__file__).parent / "model", threads=1)
    sessions = {"left": model.session(), "right": model.session()}
    for stream, text in ARRIVALS:
        for end in sessions[stream].run({"text": text})["ends"]:
            print(f"{stream}: heard it, up to byte {end}")


if __name__ == "__main__":
    main()
