"""WAV files, AudioSpectrogram, Mfcc, and the rounding of quantisation-aware training."""

import itertools
import struct

import numpy as np
import pytest
import tensorflow as tf
from arrays.single_op import Fed, agrees, answers, refuses
from oracle import Twin

RNG = np.random.default_rng(0)
SAMPLES = np.int16([0, 1, -1, 32767, -32768, 1234]).tobytes()


def chunk(name, contents, size=None):
    return name + struct.pack("<I", len(contents) if size is None else size) + contents


def header(channels=2, encoding=1, bits=16, rate=8000, more=b""):
    frame = channels * bits // 8
    fields = struct.pack("<HHIIHH", encoding, channels, rate, rate * frame, frame, bits)
    return chunk(b"fmt ", fields + more)


def wav(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


DATA = chunk(b"data", SAMPLES)


@pytest.mark.parametrize(("channels", "samples"), [(-1, -1), (1, 2), (3, 5), (0, -1), (-1, 0)])
def test_decoding_cuts_and_pads(channels, samples):
    contents = Fed(np.array(wav(header(), DATA), object))
    answers("DecodeWav", contents=contents, desired_channels=channels, desired_samples=samples)


def test_the_same_files_are_read_and_refused():
    notes = chunk(b"LIST", b"INFOabcd")
    good = [
        wav(header(1), DATA),
        wav(header(3, more=b"\0\0"), notes, DATA, notes),
        wav(chunk(b"JUNK", b"abcd"), chunk(b"bext", b""), header(), DATA),
        wav(header(), chunk(b"data", b"")),
        wav(header(), DATA, chunk(b"id3 ", b"ab", 1000)),
    ]
    bad = [
        wav(header()),
        wav(DATA, header()),
        wav(header(), DATA, DATA),
        wav(header(0), DATA),
        wav(header(bits=8), DATA),
        wav(header(encoding=3, bits=32), DATA),
        wav(header(encoding=0xFFFE, more=bytes(24)), DATA),
        wav(header(), chunk(b"data", SAMPLES, 2**32 - 1)),
        *(good[0][:size] for size in range(len(good[0]))),
    ]
    with Twin(lambda file: tf.audio.decode_wav(file), file=("string", [])) as twin:
        assert all(twin.check(file=np.array(file, object)) for file in good)
        assert not any(twin.check(file=np.array(file, object)) for file in bad)
        for at, byte in itertools.product(range(len(good[1])), [0, 3, 255]):
            twin.check(file=np.array(good[1][:at] + bytes([byte]) + good[1][at + 1 :], object))


def test_encoding_rounds_and_clips():
    audio = np.float32([[0, 1], [-1, 2], [-np.inf, 0.5 / 32768], [-1.5 / 32768, 0.3]])
    answers("EncodeWav", audio=Fed(audio), sample_rate=np.int32(44100))
    answers("EncodeWav", audio=Fed(audio[:0]), sample_rate=np.int32(1))
    refuses("EncodeWav", audio=Fed(audio), sample_rate=np.int32(0))
    refuses("EncodeWav", audio=Fed(audio[0]), sample_rate=np.int32(8000))


@pytest.mark.parametrize(
    ("shape", "window", "stride"),
    [([40, 2], 2, 1), ([40, 3], 16, 5), ([99, 1], 17, 30), ([17, 1], 17, 3), ([4, 2], 5, 1)],
)
def test_spectrograms(shape, window, stride):
    audio = Fed(RNG.normal(size=shape).astype("float32"))
    for squared in (False, True):
        options = {"window_size": window, "stride": stride, "magnitude_squared": squared}
        answers("AudioSpectrogram", input=audio, **options)


@pytest.mark.parametrize(
    ("bins", "rate", "options"),
    [
        (257, 16000, {}),
        (129, 8000, {"dct_coefficient_count": 40}),
        (9, 44100, {"lower_frequency_limit": 0.0, "upper_frequency_limit": 22050.0}),
        (65, 16000, {"filterbank_channel_count": 1, "dct_coefficient_count": 1}),
        (65, 4000, {}),
    ],
)
def test_cepstral_coefficients(bins, rate, options):
    powers = RNG.exponential(size=[2, 3, bins]).astype("float32")
    powers[0, 1] = 0
    powers[1, 1, 5] = -1
    answers("Mfcc", spectrogram=Fed(powers), sample_rate=np.int32(rate), **options)


def test_settings_that_make_no_sense_are_refused():
    ones = np.ones([2, 3, 9], "float32")
    refuses("AudioSpectrogram", input=Fed(ones), window_size=2, stride=1)
    refuses("AudioSpectrogram", input=Fed(ones[0]), window_size=1, stride=1)
    refuses("Mfcc", spectrogram=Fed(ones), sample_rate=np.int32(0))
    refuses("Mfcc", spectrogram=Fed(ones[..., :1]), sample_rate=np.int32(8000))
    refuses("Mfcc", spectrogram=Fed(ones), sample_rate=np.int32(8000), dct_coefficient_count=41)


@pytest.mark.parametrize(("bits", "narrow"), [(8, False), (4, True), (16, False)])
def test_fake_quantisation(bits, narrow):
    lows, highs = np.float32([-1, 0.3, -6.1, 0, -0.1]), np.float32([1, 2, -1, 0, 63.65])
    x = np.linspace(-8, 8, 1025, dtype="float32")
    given = {"inputs": Fed(np.tile(x[:, None], 5)), "num_bits": bits, "narrow_range": narrow}
    answers("FakeQuantWithMinMaxVarsPerChannel", min=lows, max=highs, **given)
    refuses("FakeQuantWithMinMaxVarsPerChannel", min=lows[1:], max=highs[1:], **given)
    for low, high in zip(lows, highs, strict=True):
        answers("FakeQuantWithMinMaxVars", min=low, max=high, **given)
        is_answered = agrees("FakeQuantWithMinMaxArgs", min=float(low), max=float(high), **given)
        assert is_answered == (low < high)
