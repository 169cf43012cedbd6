import pytest
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

from heedful.text.tokenizer import Tokenizer
from heedful.text.vocabulary import train_tokenizer

CORPUS = [
    "Raghav goes to school in Delhi, and a friend goes with Raghav.",
    "राघव दिल्ली में स्कूल जाता है। फूल और फल, मेला और मैला।",
    "def f(x):\n        return x\n\n<end> <0x41> ▁ </s>",
] * 5


@pytest.fixture(scope="session")
def corpus():
    return CORPUS


@pytest.fixture(scope="session")
def ours():
    return train_tokenizer(CORPUS, 1000)


@pytest.fixture(scope="session")
def byte_level():
    backend = tokenizers.Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, special_tokens=["</s>"], show_progress=False)
    backend.train_from_iterator(CORPUS, trainer)
    return Tokenizer(backend)


@pytest.fixture(scope="session")
def word_piece():
    backend = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    backend.decoder = decoders.WordPiece()
    backend.train_from_iterator(CORPUS, trainers.WordPieceTrainer(special_tokens=["[UNK]"], show_progress=False))
    backend.enable_truncation(4)
    return Tokenizer(backend)


@pytest.fixture(scope="session")
def unigram():
    pieces = [("<unk>", 0.0), ("</s>", 0.0), ("▁a", -1.0), *((letter, -5.0) for letter in "▁abs</>")]
    backend = tokenizers.Tokenizer(models.Unigram(pieces, unk_id=0))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    backend.add_special_tokens(["<unk>", "</s>"])
    return Tokenizer(backend)


@pytest.fixture(scope="session", params=["ours", "byte_level", "word_piece", "unigram"])
def any_tokenizer(request):
    return request.getfixturevalue(request.param)
