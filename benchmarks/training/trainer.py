"""Transformers' Trainer on each task. Each function returns the seconds of training alone, and the test score."""

import tempfile
import time
from collections.abc import Sequence
from typing import Any

import sacrebleu
import torch
import transformers
from seqeval.metrics import f1_score
from tokenizers import SentencePieceBPETokenizer
from tokenizers.processors import TemplateProcessing

from heedful.data.examples import Labelled, Pair, Tagged

from .rows import Schedule

_IGNORED = -100
_FROZEN_TABLE = 50_000_000  # updating a multilingual table would take a large part of each step


def classify(base: str, train: Sequence[Labelled], test: Sequence[Labelled], **plan: Any) -> tuple[float, float]:
    names = sorted({example.label for example in train})
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, num_labels=len(names))

    def encode(examples: Sequence[Labelled]) -> list[dict[str, Any]]:
        return [{**tokenizer(e.text, truncation=True), "labels": names.index(e.label)} for e in examples]

    collator = transformers.DataCollatorWithPadding(tokenizer)
    seconds = _train(model, encode(train), collator, **plan)
    pairs = zip(_predict(model, encode(test), collator), test, strict=True)
    return seconds, sum(names[best] == example.label for best, example in pairs) / len(test)


def tag(base: str, train: Sequence[Tagged], test: Sequence[Tagged], **plan: Any) -> tuple[float, float]:
    names = sorted({name for example in (*train, *test) for name in example.tags})
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModelForTokenClassification.from_pretrained(base, num_labels=len(names))

    def encode(example: Tagged) -> tuple[dict[str, Any], dict[int, int]]:
        """A row, and the place of each word's first piece."""
        pieces = tokenizer(list(example.words), is_split_into_words=True, truncation=True)
        words = pieces.word_ids()
        firsts = {word: words.index(word) for word in words if word is not None}
        labels = [names.index(example.tags[w]) if firsts.get(w) == at else _IGNORED for at, w in enumerate(words)]
        return {**pieces, "labels": labels}, firsts

    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    seconds = _train(model, [encode(example)[0] for example in train], collator, **plan)
    rows, places = zip(*map(encode, test), strict=True)
    predicted = [
        [names[best[firsts[word]]] if word in firsts else "O" for word in range(len(example.words))]
        for best, firsts, example in zip(_predict(model, rows, collator), places, test, strict=True)
    ]
    return seconds, f1_score([list(example.tags) for example in test], predicted)


def translate(base: None, train: Sequence[Pair], test: Sequence[Pair], **plan: Any) -> tuple[float, float]:
    """A Marian of 2.8 million parameters from scratch, decoded with a beam of 4 as Heedful's models are."""
    learnt = SentencePieceBPETokenizer()
    texts = [text for pair in train for text in (pair.source, pair.target)]
    learnt.train_from_iterator(texts, 4000, special_tokens=["<pad>", "</s>", "<unk>"], show_progress=False)
    learnt.post_processor = TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=learnt, pad_token="<pad>", eos_token="</s>", model_input_names=["input_ids", "attention_mask"]
    )
    sides = {
        f"{side}_{name}": size
        for side, layers in (("encoder", 3), ("decoder", 2))
        for name, size in (("layers", layers), ("attention_heads", 4), ("ffn_dim", 576))
    }
    tokens = {"pad_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": 1, "forced_eos_token_id": 1}
    config = transformers.MarianConfig(vocab_size=len(tokenizer), d_model=192, scale_embedding=True, **sides, **tokens)
    model = transformers.MarianMTModel(config)
    rows = [dict(tokenizer(pair.source, text_target=pair.target)) for pair in train]
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    seconds = _train(model, rows, collator, label_smoothing_factor=0.1, adam_beta2=0.98, **plan)
    written = []
    for start in range(0, len(test), 100):
        batch = tokenizer([pair.source for pair in test[start : start + 100]], padding=True, return_tensors="pt")
        outputs = model.generate(**batch, num_beams=4, max_new_tokens=2 * batch.input_ids.shape[1])
        written += tokenizer.batch_decode(outputs, skip_special_tokens=True)
    return seconds, sacrebleu.corpus_bleu(written, [[pair.target for pair in test]]).score


def _train(model: Any, rows: list[dict[str, Any]], collator: Any, schedule: Schedule, **settings: Any) -> float:
    table = model.get_input_embeddings().weight
    table.requires_grad_(table.numel() < _FROZEN_TABLE)
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=schedule.epochs,
            learning_rate=schedule.learning_rate,
            per_device_train_batch_size=schedule.batch,
            warmup_steps=0.1,
            weight_decay=0.01,
            use_cpu=True,
            bf16=any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16"))),
            optim="adamw_torch_fused",
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **settings,
        )
        trainer = transformers.Trainer(model, arguments, collator, rows)
        began = time.perf_counter()
        trainer.train()
    model.eval()
    return time.perf_counter() - began


@torch.no_grad()
def _predict(model: Any, rows: Sequence[dict[str, Any]], collator: Any) -> list[Any]:
    """The best label of each row, or of each of its tokens."""
    best, order = {}, sorted(range(len(rows)), key=lambda row: len(rows[row]["input_ids"]))
    for start in range(0, len(rows), 32):
        chosen = order[start : start + 32]
        best.update(
            zip(chosen, model(**collator([rows[row] for row in chosen])).logits.argmax(-1).tolist(), strict=True)
        )
    return [best[row] for row in range(len(rows))]
