"""Heedful, through its public API and at its defaults."""

# Memory is counted above a process that has imported its dependencies, and `import heedful` defers them.
import chardet  # noqa: F401
import huggingface_hub.file_download  # noqa: F401 (the package itself defers all its modules)
import jinja2  # noqa: F401
import llvmlite.binding  # noqa: F401
import regex  # noqa: F401
import safetensors  # noqa: F401
import sentencepiece  # noqa: F401
import sentencex  # noqa: F401
import tokenizers  # noqa: F401
import torch  # noqa: F401

import heedful

from ..workloads import LONGEST_TRANSLATION, T5, T5_PREFIX, TEMPERATURE, TOP_K, Job, Predict


def load(job: Job) -> Predict:
    work = job.work
    model = heedful.load(work.model, threads=job.threads)

    def generate(texts: list[str], seed: int) -> list[list]:
        sampling = {"temperature": TEMPERATURE, "top_k": TOP_K, "seed": seed} if work.sampled else {"temperature": 0}
        results = model.generate(texts, min_tokens=work.new_tokens, max_tokens=work.new_tokens, **sampling)
        return [[result.text, result.tokens] for result in results]

    def classify(texts: list[str], seed: int) -> list[str]:
        return [result.label for result in model.classify(texts)]

    def tag(texts: list[str], seed: int) -> list[list]:
        return [[[span.start, span.end, span.label] for span in result.entities] for result in model.tag(texts)]

    def translate(texts: list[str], seed: int) -> list[str]:
        as_the_peers = {"prefix": T5_PREFIX, "raw": True, "max_tokens": LONGEST_TRANSLATION} if work.model == T5 else {}
        return [result.text for result in model.translate(texts, beam=work.beam, **as_the_peers)]

    return {"generate": generate, "classify": classify, "tag": tag, "translate": translate}[work.task]
