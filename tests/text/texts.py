"""Text that tokenizers find hard, and a vocabulary for it."""

import random

import numpy as np

CHARACTERS = (
    "abcABÉéßİǅΐΣᾳﬁ½㎏1.,!$#'¿—、東京は한하я🙂\U00020000\U0001f1ef\u017f\uff41\u0627\u0958"
    "     \t\n\xa0\u3000\u2028\x85\x11\x7f\u200b\u200d\xad\ufeff\u2065\ufffd\u2581"
    "\u0301\u0323\u0308\u0345\u0b47\u0b3e\u1112\u1161\u11ab\u11a7"  # These compose, or nearly.
    "\u1abf\u2e52\ua7c7\U00011935\U00011930"  # These are younger than Unicode 12.1.
)
MALFORMED = [b"\xff", b"\x80", b"\xe4\xb8", b"\xf0\x9f", b"\xc0\xaf", b"\xed\xa0\x80"]
FRAGMENTS = [*map(str.encode, CHARACTERS), *MALFORMED, b"\0", b"[UNK]", b"[unused1]"]
PIECES = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "ab", "abcab", "un", "unable", "ss", "fi"),
    *"abeé1.,#東한🙂я",
    *(f"##{piece}" for piece in ["ab", "bca", "able", "ss", *"abceé1.🙂\u0301"]),
]


def hard_texts(count, seed=0):
    rng = random.Random(seed)
    plain = [b"a", b"b", b"c", b"ab", b"un", b"able", b" ", b"#", b"##", b"."]
    texts = [b"", b" ", b"##", b"###", b"##a", b"a" * 101, b"ab" * 50, b"a" * 101 + b".b"]
    while len(texts) < count:
        fragments = rng.choice([plain, FRAGMENTS, plain * 8 + FRAGMENTS])
        texts.append(b"".join(rng.choices(fragments, k=rng.randrange(12))))
    return np.array(texts, object)


def every_character(each=256, between=""):
    """The planes that have characters, in strings of `each`."""
    codes = [*range(1, 0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE1100), 0x10FFFF]
    characters = [chr(code) for code in codes]
    starts = range(0, len(characters), each)
    return np.array([between.join(characters[i : i + each]).encode() for i in starts], object)
