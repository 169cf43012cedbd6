"""SentencePiece's files as tokenisers of the `tokenizers` library, and back again for Marian."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Tokenizer, decoders, models, normalizers

from heedful.errors import HeedfulError

_Model: Any = sentencepiece_model_pb2.ModelProto  # type: ignore[attr-defined]
_Piece = _Model.SentencePiece
_FOREIGN = -1e4  # the score of a token that only the other language's model has, so that it is a last resort


def read_model(path: Path) -> Any:
    try:
        model = _Model.FromString(path.read_bytes())
    except (OSError, DecodeError) as error:
        raise HeedfulError(f"cannot read {path}: {error}") from error
    if not model.pieces or model.trainer_spec.model_type != model.trainer_spec.UNIGRAM:
        raise HeedfulError(f"{path} is not a unigram model, and there is no tokenizer.json to use instead")
    return model


def unigram(model: Any, tokens: Sequence[str], unknown: str) -> Tokenizer:
    """Splits text as `model` does, but numbers the pieces as `tokens` does."""
    scores = {piece.piece: piece.score for piece in model.pieces}
    vocabulary = [(token, scores.get(token, _FOREIGN)) for token in tokens]
    backend = Tokenizer(models.Unigram(vocabulary, tokens.index(unknown)))
    if rules := model.normalizer_spec.precompiled_charsmap:
        backend.normalizer = normalizers.Precompiled(rules)
    backend.decoder = decoders.Metaspace()
    return backend


def write_model(backend: Tokenizer, path: Path) -> None:
    described, model = json.loads(backend.to_str()), _Model()
    controls = {token["id"] for token in described["added_tokens"] if token["special"]}
    for token, (spelling, score) in enumerate(described["model"]["vocab"]):
        if token == described["model"]["unk_id"]:
            model.pieces.add(piece=spelling, type=_Piece.UNKNOWN)
        elif score != _FOREIGN:
            model.pieces.add(piece=spelling, score=score, type=_Piece.CONTROL if token in controls else _Piece.NORMAL)
    if described["normalizer"]:
        model.normalizer_spec.precompiled_charsmap = base64.b64decode(described["normalizer"]["precompiled_charsmap"])
    path.write_bytes(model.SerializeToString())
