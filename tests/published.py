"""Tiny random checkpoints of every family, written by Transformers itself."""

import io
import json

import sentencepiece
import tokenizers
import torch
import transformers

ENGLISH = [
    "Raghav goes to school in Delhi.",
    "The quick brown fox jumps over 12 lazy dogs!",
    "Is the café open, Meera?",
]
HINDI = ["राघव दिल्ली में स्कूल जाता है।", "क्या आज Delhi में 12 दुकानें खुली हैं?"]
VOCABULARY = 330

_BERT = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 40}
_DISTILBERT = {"dim": 24, "n_layers": 2, "n_heads": 3, "hidden_dim": 40}
_LLAMA = _BERT | {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 10, "rope_theta": 500.0}
_GPT2 = {"n_embd": 24, "n_layer": 2, "n_head": 3, "bos_token_id": 0, "eos_token_id": 2}
_T5 = {"d_model": 24, "d_kv": 10, "d_ff": 40, "num_layers": 2, "num_heads": 3, "decoder_start_token_id": 0}
_T5 |= {"num_decoder_layers": 3, "relative_attention_num_buckets": 8, "relative_attention_max_distance": 12}
_BART = {"d_model": 24, "encoder_layers": 2, "encoder_attention_heads": 3, "encoder_ffn_dim": 40}
_BART |= {"decoder_layers": 3, "decoder_attention_heads": 2, "decoder_ffn_dim": 32}
_MARIAN = _BART | {"activation_function": "swish", "scale_embedding": True}
_MARIAN |= {"pad_token_id": 2, "decoder_start_token_id": 2}
_LABELS = {"id2label": {0: "O", 1: "B-PER", 2: "I-PER"}}

WRITERS = {
    "gpt2": ("GPT2LMHeadModel", _GPT2),
    "gpt2-untied": ("GPT2LMHeadModel", _GPT2 | {"tie_word_embeddings": False, "scale_attn_weights": False}),
    "llama": ("LlamaForCausalLM", _LLAMA),
    "llama-tied": (
        "LlamaForCausalLM",
        _LLAMA | {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
    ),
    "t5": ("T5ForConditionalGeneration", _T5),
    "flan-t5": ("T5ForConditionalGeneration", _T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "bart": ("BartForConditionalGeneration", _BART),
    "marian": ("MarianMTModel", _MARIAN),
    "marian-separate": (
        "MarianMTModel",
        _MARIAN | {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 200},
    ),
}
ENCODERS = {
    f"{family}-{head}".lower(): (family + ending, sizes | _LABELS)
    for family, sizes in {"Bert": _BERT, "DistilBert": _DISTILBERT, "Roberta": _BERT, "XLMRoberta": _BERT}.items()
    for head, ending in {
        "bare": "Model",
        "masked": "ForMaskedLM",
        "classify": "ForSequenceClassification",
        "tag": "ForTokenClassification",
    }.items()
}


def publish(name, folder, changes=None, **saving):
    """Writes the checkpoint, with its tokeniser in the family's oldest layout, and returns Transformers' model."""
    architecture, settings = (WRITERS | ENCODERS)[name]
    kind, settings = getattr(transformers, architecture), settings | (changes or {})
    torch.manual_seed(0)
    model = kind(kind.config_class(vocab_size=VOCABULARY, attn_implementation="eager", **settings)).eval()
    if name == "flan-t5":
        model.lm_head.weight = torch.nn.Parameter(torch.zeros_like(model.lm_head.weight))
    for tensor_name, tensor in model.state_dict().items():
        if not (name.startswith("marian") and "embed_positions" in tensor_name):
            tensor.add_(torch.randn_like(tensor) * 0.15)
    model.save_pretrained(folder, **saving)
    _write_tokenizer(model.config, folder)
    return model.requires_grad_(False)


def edit_json(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def _write_tokenizer(config, folder):
    if config.model_type in ("bert", "distilbert"):
        trained = tokenizers.BertWordPieceTokenizer()
        trained.train_from_iterator(ENGLISH, vocab_size=120, min_frequency=1, show_progress=False)
        trained.save_model(str(folder))
    elif config.model_type == "t5":
        _train_pieces(folder / "spiece.model", ENGLISH, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    elif config.model_type == "xlm-roberta":
        _train_pieces(folder / "sentencepiece.bpe.model", ENGLISH + HINDI)
    elif config.model_type == "marian":
        source, target = _train_pieces(folder / "source.spm", ENGLISH), _train_pieces(folder / "target.spm", HINDI)
        separate = not config.share_encoder_decoder_embeddings
        files = {"vocab.json": source, "target_vocab.json": target} if separate else {"vocab.json": target + source}
        for file, pieces in files.items():
            tokens = dict.fromkeys(["</s>", "<unk>", "<pad>", ">>hin<<", *sorted(pieces)])
            edit_json(folder / file, **{token: number for number, token in enumerate(tokens)})
        edit_json(folder / "tokenizer_config.json", source_lang="eng", target_lang="hin", separate_vocabs=separate)
    else:
        trained, special = tokenizers.ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        trained.train_from_iterator(ENGLISH, 300, 1, False, [*special, "<|endoftext|>"])
        trained.save_model(str(folder))
        if config.model_type == "llama":
            edit_json(folder / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer")


def _train_pieces(path, texts, **options):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts * 3),
        model_writer=written,
        vocab_size=100,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    path.write_bytes(written.getvalue())
    model = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue())
    return [model.id_to_piece(number) for number in range(3, len(model))]
