"""Transformers on torch's fused attention. In float32 it is also the reference for every engine's results."""

import numpy as np
import torch
import transformers

from ..workloads import LONGEST_TRANSLATION, T5_PREFIX, TEMPERATURE, TOP_K, Job, Predict
from .encoding import Batch, Encoder, sorted_batches

BATCH_TOKENS = 1024
CLASSES = {
    "generate": transformers.AutoModelForCausalLM,
    "classify": transformers.AutoModelForSequenceClassification,
    "tag": transformers.AutoModelForTokenClassification,
    "translate": transformers.AutoModelForSeq2SeqLM,
}


def load(job: Job) -> Predict:
    cpu = torch.cpu.get_capabilities()
    return load_as(job, torch.bfloat16 if cpu.get("avx512_bf16") or cpu.get("bf16") else torch.float32)


def load_as(job: Job, dtype: torch.dtype) -> Predict:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(job.threads)
    model = CLASSES[job.work.task].from_pretrained(job.folder, dtype=dtype)
    predictor = {"generate": _generator, "translate": _translator}.get(job.work.task, _encoder)
    return torch.inference_mode()(predictor(job, model))


def _generator(job: Job, model: transformers.PreTrainedModel) -> Predict:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.checkpoint, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    work = job.work
    settings = {"do_sample": True, "temperature": TEMPERATURE, "top_k": TOP_K} if work.sampled else {}
    settings |= {"min_new_tokens": work.new_tokens, "max_new_tokens": work.new_tokens}

    def generate(texts: list[str], seed: int) -> list[list]:
        torch.manual_seed(seed)
        prompts = tokenizer(texts, padding=True, return_tensors="pt")
        outputs = model.generate(**prompts, **settings)[:, prompts.input_ids.shape[1] :]
        return [[tokenizer.decode(tokens), len(tokens)] for tokens in outputs]

    return generate


def _translator(job: Job, model: transformers.PreTrainedModel) -> Predict:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.checkpoint)

    def translate(texts: list[str], seed: int) -> list[str]:
        sources = tokenizer([T5_PREFIX + text for text in texts]).input_ids
        results = {}
        for batch in sorted_batches(list(map(len, sources)), BATCH_TOKENS // job.work.beam):
            padded = tokenizer.pad({"input_ids": [sources[index] for index in batch]}, return_tensors="pt")
            outputs = model.generate(**padded, num_beams=job.work.beam, max_new_tokens=LONGEST_TRANSLATION)
            results.update(zip(batch, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True))
        return [results[index] for index in range(len(texts))]

    return translate


def _encoder(job: Job, model: transformers.PreTrainedModel) -> Predict:
    encoder = Encoder(job.checkpoint, job.work.task)

    def score(batch: Batch) -> np.ndarray:
        return model(**{name: torch.from_numpy(array) for name, array in batch.items()}).logits.float().numpy()

    return lambda texts, seed: encoder.predict(texts, BATCH_TOKENS, lambda batches: map(score, batches))
