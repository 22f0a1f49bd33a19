"""Small models from SentencePiece's own trainer."""

import io
import random

import sentencepiece
from sentencepiece import sentencepiece_model_pb2


def prose(lines):
    """Made-up words, of which a few are common and most are rare, as in a language."""
    rng = random.Random(0)
    syllables = [a + b for a in ["", "th", "st", *"bcdfghlmnprstvw"] for b in [*"aeiou", "er"]]
    words = ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(900)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    endings = [" "] * 12 + [", ", ". ", "  ", "-", " 1", " (#"]

    def line():
        chosen = rng.choices(words, weights, k=rng.randrange(18))
        return "".join(word + rng.choice(endings) for word in chosen).capitalize()

    return [line() for _ in range(lines)]


PROSE = prose(250)


def trained(**settings):
    """A seventh of the longer pieces are then marked as unused."""
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE),
        model_writer=file,
        vocab_size=600,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **settings,
    )
    model = sentencepiece_model_pb2.ModelProto.FromString(file.getvalue())
    for piece in model.pieces[::7]:
        if piece.type == piece.NORMAL and len(piece.piece) > 1:
            piece.type = piece.UNUSED
    return model.SerializeToString()
