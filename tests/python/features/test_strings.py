"""The string ops, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import Twin, both_refuse, compare

raw = tf.raw_ops
STRINGS = ("string", [None])
TEXTS = ["", " ", "a", "  Two  words ", "a,b,,c,", ",", "tab\there\n", "naïve 東京 😀", "x<>y<><>z"]


def strings(*values):
    return np.array(values, dtype=object)


def random_bytes(seed, alphabet, count=300):
    rng = np.random.default_rng(seed)
    return strings(*(bytes(rng.choice(alphabet, rng.integers(9)).tolist()) for _ in range(count)))


def test_split():
    def build(x):
        return [
            raw.StringSplit(input=x, delimiter=delimiter, skip_empty=skip)
            for delimiter in ("", ",", " ,")
            for skip in (False, True)
        ] + [
            raw.StringSplitV2(input=x, sep=sep, maxsplit=most)
            for sep in ("", ",", "<>")
            for most in (-1, 0, 1, 2)
        ]

    with Twin(build, x=STRINGS) as twin:
        assert twin.check(x=strings(*TEXTS))
        assert twin.check(x=strings())


def test_ngrams():
    def build(x, splits):
        return [
            raw.StringNGrams(
                data=x,
                data_splits=splits,
                separator="|",
                ngram_widths=widths,
                left_pad="<",
                right_pad=">>",
                pad_width=pad,
                preserve_short_sequences=preserve,
            )
            for widths in ([1], [2, 3], [6])
            for pad, preserve in ((0, False), (0, True), (1, True), (-1, False), (4, False))
        ]

    with Twin(build, x=STRINGS, splits=("int32", [None])) as twin:
        assert twin.check(x=strings(*"abcdefg"), splits=[0, 4, 4, 5, 7])
        assert twin.check(x=strings(), splits=[0, 0, 0])
        assert twin.check(x=strings("a", "b"), splits=[0, 3]) is None
        assert twin.check(x=strings("a", "b"), splits=[0, 2, 1, 2]) is None


def test_case_length_and_strip():
    def build(x):
        return [
            [
                op(input=x, encoding=e)
                for op in (raw.StringLower, raw.StringUpper)
                for e in ("", "utf-8")
            ],
            [raw.StringLength(input=x, unit=unit) for unit in ("BYTE", "UTF8_CHAR")],
            raw.StringStrip(input=x),
        ]

    special = ["Straße ẞ", "ΖΕΥΣ, Σ ΔΣ'Δ", "İstanbul I\u0131", "ﬁnal ǅ ŉ ᾳ ΐ", b"A\xffb", b"A\0B"]
    compare(build, strings(*TEXTS, *special))


def test_joins():
    cube = strings(*"abcdefghijkl").reshape(2, 3, 2)

    def build(x):
        return [
            raw.StringJoin(inputs=[x, "-", x], separator="+"),
            [
                raw.ReduceJoin(inputs=x, reduction_indices=axes, keep_dims=keep, separator=".")
                for axes in ([0], [-1], [0, 2], [2, 0], [1, 2, 0])
                for keep in (False, True)
            ],
            raw.ReduceJoin(inputs=x[:, :0], reduction_indices=1),
            raw.UnsortedSegmentJoin(
                inputs=x, segment_ids=[[3, 0, 3], [0, 0, 1]], num_segments=5, separator="_"
            ),
        ]

    compare(build, cube)
    both_refuse(lambda x, y: raw.StringJoin(inputs=[x, y]), strings("a", "b"), strings("c"))
    both_refuse(
        lambda x, ids: raw.UnsortedSegmentJoin(inputs=x, segment_ids=ids, num_segments=2),
        strings("a"),
        [2],
    )


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substr(unit):
    def build(x, start, length):
        return raw.Substr(input=x, pos=start, len=length, unit=unit)

    with Twin(build, x=("string", None), start=("int32", None), length=("int32", None)) as twin:
        for start in range(-8, 9):
            for length in (-1, 0, 2, 20):
                twin.check(x=strings("añb東", "hello"), start=start, length=length)
        assert twin.check(x=strings("añb東", "hello").reshape(2, 1), start=[0, -2], length=[3, 1])


def test_regular_expressions():
    def build(x, pattern):
        return [
            raw.StaticRegexReplace(input=x, pattern=r"[[:punct:]]|(\w)o", rewrite=r"<\1>"),
            raw.StaticRegexReplace(input=x, pattern=r"\s*", rewrite="_", replace_global=False),
            raw.RegexReplace(input=x, pattern=pattern, rewrite="é"),
            raw.RegexReplace(input=x, pattern="a|b", rewrite=""),
            raw.StaticRegexFullMatch(input=x, pattern=".*a.*"),
            raw.RegexFullMatch(input=x, pattern=pattern),
        ]

    with Twin(build, x=STRINGS, pattern=("string", [])) as twin:
        assert twin.check(x=strings(*TEXTS), pattern=r"\pL+")
        assert twin.check(x=strings(*TEXTS), pattern="(") is None


def test_as_string():
    layouts = [
        {},
        {"width": 9},
        {"width": -(2**31)},
        *({"width": 9, "fill": fill} for fill in "0 +-"),
    ]
    notations = [{}, {"precision": 2}, {"scientific": True}, {"shortest": True, "precision": 3}]

    def build(floats, ints, flags):
        return [
            [raw.AsString(input=floats, **a, **b) for a in layouts for b in notations],
            [raw.AsString(input=tf.cast(floats, dtype)) for dtype in (tf.float16, tf.float64)],
            [raw.AsString(input=ints, **layout) for layout in layouts],
            [raw.AsString(input=tf.cast(ints, dtype)) for dtype in (tf.int8, tf.int32, tf.uint64)],
            raw.AsString(input=flags),
        ]

    floats = np.float32([0, -0.0, 2.5, -1e-7, 123456.789, 3e38, np.inf, -np.inf, np.nan])
    compare(build, floats, np.int64([0, -7, 42, 2**63 - 1, -(2**63)]), [True, False])


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64, tf.int32, tf.int64])
def test_string_to_number(dtype):
    texts = [
        "0",
        "-12",
        " 7 ",
        "+3",
        "1.5",
        ".5",
        "1e3",
        "1e60",
        "-inf",
        "NaN",
        "",
        " ",
        "1 2",
        "x",
    ]
    with Twin(lambda x: raw.StringToNumber(string_tensor=x, out_type=dtype), x=STRINGS) as twin:
        answered = [twin.check(x=strings(t)) for t in [*texts, "3000000000", "0x1F", "1,5", "--1"]]
    assert any(answered)
    assert not all(answered)


def test_format():
    def build(numbers, words):
        return [
            tf.strings.format("{} and {}!", [numbers, words], summarize=2),
            tf.strings.format("{} {} {}", [words[0], numbers[0, 0, 1], tf.range(9)], summarize=-1),
        ]

    compare(build, np.arange(30, dtype=np.float32).reshape(5, 1, 6) / 4, strings("a", "b c"))


@pytest.mark.parametrize(
    ("encoding", "alphabet"),
    [
        ("UTF-8", [0x09, 0x41, 0x80, 0x9F, 0xA0, 0xBF, 0xC0, 0xC3, 0xE0, 0xE6, 0xED, 0xF0, 0xF4]),
        ("UTF-16-BE", [0x00, 0x41, 0xD8, 0xDC]),
        ("UTF-32-LE", [0x00, 0x00, 0x00, 0x01, 0xD8]),
        ("latin1", [0x09, 0x41, 0xE9]),
    ],
)
def test_unicode_decode_and_transcode(encoding, alphabet):
    def build(x):
        policies = [
            {},
            {"errors": "ignore"},
            {"replacement_char": 63, "replace_control_characters": True},
        ]
        return [
            [raw.UnicodeDecodeWithOffsets(input=x, input_encoding=encoding, **p) for p in policies],
            raw.UnicodeDecode(input=x, input_encoding=encoding, Tsplits=tf.int32),
            [
                raw.UnicodeTranscode(input=x, input_encoding=encoding, output_encoding=form)
                for form in ("UTF-8", "UTF-16-BE", "UTF-32-BE")
            ],
        ]

    compare(build, random_bytes(0, alphabet))


def test_strict_decoding_refuses_malformed_text():
    both_refuse(
        lambda x: raw.UnicodeDecode(input=x, input_encoding="UTF-8", errors="strict"),
        strings(b"a\xff"),
    )


def test_unicode_encode():
    def build(codes):
        return [
            raw.UnicodeEncode(
                input_values=codes, input_splits=[0, 3, 3, 8], output_encoding=form, errors=errors
            )
            for form in ("UTF-8", "UTF-16-BE", "UTF-32-BE")
            for errors in ("replace", "ignore")
        ]

    compare(build, np.int32([65, 0xE9, 0x1F600, -1, 0xD800, 0xFFFE, 0x110000, 0x6771]))


def test_decode_raw():
    def build(x):
        return [
            [
                raw.DecodeRaw(bytes=x, out_type=dtype, little_endian=little)
                for dtype in (tf.uint8, tf.int16, tf.float32)
                for little in (True, False)
            ],
            [
                raw.DecodePaddedRaw(input_bytes=x, fixed_length=n, out_type=tf.int32)
                for n in (4, 12)
            ],
        ]

    with Twin(build, x=STRINGS) as twin:
        assert twin.check(x=strings("abcdefgh", "12345678"))
        assert twin.check(x=strings("", ""))
        assert twin.check(x=strings("abcd", "abcdefgh")) is None
        assert twin.check(x=strings("abc")) is None


def test_base64():
    def build(x):
        encoded = [raw.EncodeBase64(input=x, pad=pad) for pad in (False, True)]
        return encoded + [raw.DecodeBase64(input=text) for text in encoded]

    compare(build, random_bytes(1, [0, 65, 251, 255], count=20))
    both_refuse(lambda x: raw.DecodeBase64(input=x), strings("a+b/"))


@pytest.mark.parametrize(
    "options", [{}, {"use_quote_delim": False, "na_value": "1"}, {"select_cols": [0, 2, 3]}]
)
def test_decode_csv(options):
    defaults = [[7], ["none"], np.float32([])]
    lines = ["1,a,2.5", ",,3", "1,a,", "1,a", "1,a,2,3", "1,a,2,3,", "", "x,a,1", '"4","a,""b""",1']
    lines += ['1,a"b,2', '1,"a"b,2', '1,"a,2', '1,a,"2"', "1,a,2\n", "\n1,a,2"]
    with Twin(lambda x: tf.io.decode_csv(x, defaults, **options), x=STRINGS) as twin:
        answered = [twin.check(x=strings(line)) for line in lines]
    assert any(answered)


def test_a_segment_gets_no_separator_before_its_first_text():
    def rejoin(x):
        return tf.strings.reduce_join(tf.strings.split(x, ","), 1, separator="+")

    (joined,) = compare(rejoin, [",,a,,b,", ",", "", "c"])
    assert joined.tolist() == [b"a++b+", b"", b"", b"c"]


@pytest.mark.parametrize("summarize", [-1, 0, 1, 3])
def test_format_escapes_text_and_shortens_every_shape(summarize):
    values = [
        strings(b"it's", b'a\nb"\\\t\r\x01\xc3\xa91\x7f\xff', b""),
        np.uint64([2**64 - 1]),
        np.arange(18).reshape(3, 2, 3),
        *(np.zeros(shape) for shape in [(0,), (2, 0), (0, 2), (2, 0, 3)]),
    ]
    compare(lambda *xs: [tf.strings.format("{}", x, summarize=summarize) for x in xs], *values)


@pytest.mark.parametrize("fill", ["", " ", "+", "-", "0", "#"])
def test_as_string_takes_each_flag_as_printf_does(fill):
    def build(floats, *others):
        forms = [{}, {"scientific": True}, {"shortest": True}]
        return [tf.as_string(x, fill=fill, width=w) for x in others for w in (-1, 6)] + [
            tf.as_string(floats, precision, width=9, fill=fill, **form)
            for precision in (-1, 0, 1, 20)
            for form in forms
        ]

    floats = np.float64([0, -0.0, 0.5, 2.5, -1, 100, 1 / 3, 1e-5, 123456.7, 1e300, np.inf, np.nan])
    dtypes = ["uint8", "uint16", "uint32", "uint64", "int8", "int64", "bool"]
    compare(build, floats, *(np.array([0, 7], dtype) for dtype in dtypes))
