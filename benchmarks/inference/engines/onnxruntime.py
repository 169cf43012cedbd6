"""ONNX Runtime: fused encoders with dynamic int8, and its GenAI package with int8 blocks for generation."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import onnxruntime_genai as genai

from ..workloads import TEMPERATURE, TOP_K, Job, Predict
from .encoding import Batch, Encoder

BATCH_TOKENS = 256


def load(job: Job) -> Predict:
    return _generator(job) if job.work.task == "generate" else _encoder(job)


def _generator(job: Job) -> Predict:
    config = genai.Config(str(job.folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": job.threads}}}}))
    model = genai.Model(config)
    tokenizer = genai.Tokenizer(model)

    def generate(texts: list[str], seed: int) -> list[list]:
        (text,) = texts
        prompt = tokenizer.encode(text)
        length = len(prompt) + job.work.new_tokens
        settings = genai.GeneratorParams(model)
        settings.set_search_options(min_length=length, max_length=length, random_seed=seed)
        settings.set_search_options(do_sample=job.work.sampled, temperature=TEMPERATURE, top_k=TOP_K, top_p=1.0)
        generator = genai.Generator(model, settings)
        generator.append_tokens(prompt)
        while not generator.is_done():
            generator.generate_next_token()
        tokens = generator.get_sequence(0)[len(prompt) :]
        return [[tokenizer.decode(tokens), len(tokens)]]

    return generate


def _encoder(job: Job) -> Predict:
    """A file goes fastest as one batch for each core; one sentence needs all the cores."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1 if job.work.batched else job.threads
    session = onnxruntime.InferenceSession(job.folder / "model.onnx", settings, providers=["CPUExecutionProvider"])
    encoder = Encoder(job.checkpoint, job.work.task)
    each = ThreadPoolExecutor(job.threads).map if job.work.batched else map

    def score(batch: Batch) -> np.ndarray:
        return session.run(None, batch)[0]

    return lambda texts, seed: encoder.predict(texts, BATCH_TOKENS, lambda batches: each(score, batches))
