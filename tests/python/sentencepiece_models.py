"""Small models from SentencePiece's own trainer, for tests/text."""

import io
from pathlib import Path

import sentencepiece
from sentencepiece import sentencepiece_model_pb2

PROSE = (Path(__file__).parents[2] / "docs/architecture.md").read_text().splitlines()[:250]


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
