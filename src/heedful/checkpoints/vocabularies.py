"""A checkpoint's tokenisers, from whichever files its repository has."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, decoders, models, normalizers, pre_tokenizers, processors
from tokenizers import Tokenizer as Backend

from heedful.checkpoints.families.family import Settings
from heedful.checkpoints.files import read_json
from heedful.errors import HeedfulError
from heedful.text.tokenizer import Tokenizer

_MARIAN = ("source.spm", "target.spm", "vocab.json")
_LAYOUTS = (
    _MARIAN,
    ("tokenizer.json",),
    ("vocab.txt",),
    ("vocab.json", "merges.txt"),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
)
_BERT = {"unk": "[UNK]", "pad": "[PAD]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
_ROBERTA = {"unk": "<unk>", "pad": "<pad>", "cls": "<s>", "sep": "</s>", "mask": "<mask>", "bos": "<s>", "eos": "</s>"}
_T5 = {"unk": "<unk>", "pad": "<pad>", "eos": "</s>"}
_USUAL_TOKENS = {
    "gpt2": dict.fromkeys(("unk", "bos", "eos"), "<|endoftext|>"),
    "llama": {"unk": "<unk>", "bos": "<s>", "eos": "</s>"},
    **dict.fromkeys(("bert", "distilbert"), _BERT),
    **dict.fromkeys(("roberta", "xlm-roberta", "bart"), _ROBERTA),
    **dict.fromkeys(("t5", "marian"), _T5),
}
_BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_SPLITTERS_WE_HAVE = ("Bert", "DistilBert", "GPT2", "Roberta", "Bart", "T5", "XLMRoberta", "Marian")


def vocabulary_files(present: Collection[str]) -> tuple[str, ...]:
    """The files to build the tokeniser from, or none if there is no whole set."""
    return next((layout for layout in _LAYOUTS if all(name in present for name in layout)), ())


def special_tokens(family: str, options: Settings) -> dict[str, str]:
    """Their spellings, under the names that chat templates use."""
    usual: dict[str, Any] = {f"{role}_token": spelling for role, spelling in _USUAL_TOKENS[family].items()}
    tokens = usual | {f"{role}_token": options[f"{role}_token"] for role in _ROBERTA if f"{role}_token" in options}
    return {name: token["content"] if isinstance(token, dict) else token for name, token in tokens.items() if token}


def read_tokenizers(folder: Path, family: str, options: Settings) -> tuple[Tokenizer, Tokenizer]:
    """For the input and for the output. `options` are those of `tokenizer_config.json`."""
    files = vocabulary_files([path.name for path in folder.iterdir()])
    if not files:
        raise HeedfulError("it has no tokeniser: expected " + ", or ".join(map(" + ".join, _LAYOUTS)))
    splitter = options.get("tokenizer_class") or "Bert"
    if (
        files != ("tokenizer.json",)
        and splitter.removesuffix("Fast").removesuffix("Tokenizer") not in _SPLITTERS_WE_HAVE
    ):
        raise HeedfulError(f"its tokenizer_class {splitter} is not supported without a tokenizer.json")
    special = special_tokens(family, options)
    try:
        backends = [_build(folder, name, options, special) for name in (files[:2] if files == _MARIAN else files[:1])]
        for backend in backends:
            if files != ("tokenizer.json",):
                _add_tokens(backend, folder, options, special)
            _set_word_splitting(backend, family, options)
        tokenizers = [Tokenizer(backend) for backend in backends]
    except Exception as error:  # the library raises nothing narrower
        raise HeedfulError(f"cannot read its tokeniser from {', '.join(files)}: {error}") from error
    return tokenizers[0], tokenizers[-1]


def frame(tokenizer: Tokenizer) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The tokens that go before a text, and after it."""
    encoding = tokenizer.backend.encode("a")
    text = [place for place, sequence in enumerate(encoding.sequence_ids) if sequence is not None]
    return tuple(encoding.ids[: text[0]]), tuple(encoding.ids[text[-1] + 1 :])


def _build(folder: Path, name: str, options: Settings, special: dict[str, str]) -> Backend:
    path = str(folder / name)
    if name == "tokenizer.json":
        return Backend.from_file(path)
    if name == "vocab.txt":
        backend = Backend(models.WordPiece.from_file(path, unk_token=special["unk_token"]))
        backend.normalizer = normalizers.BertNormalizer()
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
        return backend
    if name == "vocab.json":
        backend = Backend(models.BPE.from_file(path, str(folder / "merges.txt")))
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        return backend
    return _from_sentencepiece(folder, name, options, special["unk_token"])


def _from_sentencepiece(folder: Path, name: str, options: Settings, unknown: str) -> Backend:
    from heedful.checkpoints import sentencepieces  # few checkpoints need its libraries

    model = sentencepieces.read_model(folder / name)
    tokens = [piece.piece for piece in model.pieces]
    if name == "spiece.model":
        sentinels = [f"<extra_id_{i}>" for i in reversed(range(options.get("extra_ids", 100)))]
        backend = sentencepieces.unigram(model, tokens + sentinels, unknown)
        backend.add_special_tokens(sentinels)
    elif name == "sentencepiece.bpe.model":  # XLM-R keeps the numbers that fairseq gave its special tokens
        backend = sentencepieces.unigram(model, ["<s>", "<pad>", "</s>", "<unk>", *tokens[3:], "<mask>"], unknown)
    else:
        separate = name == "target.spm" and options.get("separate_vocabs")
        numbers = read_json(folder / ("target_vocab.json" if separate else "vocab.json"))
        spellings = {number: token for token, number in numbers.items()}
        tokens = [spellings.get(number, f"<unused_{number}>") for number in range(max(spellings) + 1)]
        backend = sentencepieces.unigram(model, tokens, unknown)
        backend.add_tokens([token for token in tokens if token.startswith(">>") and token.endswith("<<")])
    backend.pre_tokenizer = _sentencepiece_words()
    return backend


def _add_tokens(backend: Backend, folder: Path, options: Settings, special: dict[str, str]) -> None:
    """What a `tokenizer.json` would have held: added tokens, and those that go around a text."""
    added = {entry["content"]: int(number) for number, entry in options.get("added_tokens_decoder", {}).items()}
    if (folder / "added_tokens.json").exists():
        added |= read_json(folder / "added_tokens.json")
    controls = {entry["content"] for entry in options.get("added_tokens_decoder", {}).values() if entry.get("special")}
    for token in sorted(added, key=added.__getitem__):
        backend.add_tokens([AddedToken(token, special=token in controls or token in special.values())])
    backend.add_special_tokens([token for token in special.values() if backend.token_to_id(token) is not None])

    if "cls_token" in special:
        before, after = [special["cls_token"]], [special["sep_token"]]
    elif isinstance(backend.model, models.Unigram):
        before, after = [], [special["eos_token"]]
    else:
        before, after = [special["bos_token"]] if options.get("add_bos_token") else [], []
    numbered = [(token, backend.token_to_id(token)) for token in before + after]
    backend.post_processor = processors.TemplateProcessing([*before, "$A", *after], special_tokens=numbered)


def _set_word_splitting(backend: Backend, family: str, options: Settings) -> None:
    """The points on which Transformers overrules `tokenizer.json`."""
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        for option in _BERT_OPTIONS.keys() & options.keys():
            setattr(backend.normalizer, _BERT_OPTIONS[option], options[option])
    if isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel) and options.get("add_prefix_space"):
        backend.pre_tokenizer.add_prefix_space = True
    if family in ("t5", "xlm-roberta") and isinstance(backend.pre_tokenizer, pre_tokenizers.Metaspace):
        backend.pre_tokenizer = _sentencepiece_words()


def _sentencepiece_words() -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
