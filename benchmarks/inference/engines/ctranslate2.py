"""CTranslate2 with int8 weights and activations."""

from concurrent.futures import ThreadPoolExecutor

import ctranslate2
import numpy as np

from ..workloads import LONGEST_TRANSLATION, T5_PREFIX, TEMPERATURE, TOP_K, Job, Predict
from .encoding import Batch, Encoder, load_tokenizer

ENCODER_BATCH_TOKENS = 256
TRANSLATION_ROWS = 100  # sentences times beams in a batch


def load(job: Job) -> Predict:
    return {"generate": _generator, "translate": _translator}.get(job.work.task, _encoder)(job)


def _settings(job: Job) -> dict:
    """Many inputs go fastest as one batch for each core; one input needs all the cores."""
    replicas = job.threads if job.work.batched else 1
    return {"compute_type": "int8", "inter_threads": replicas, "intra_threads": job.threads // replicas}


def _generator(job: Job) -> Predict:
    settings, work = _settings(job), job.work
    generator = ctranslate2.Generator(str(job.folder), **settings)
    tokenizer = load_tokenizer(job.checkpoint)

    def generate(texts: list[str], seed: int) -> list[list]:
        ctranslate2.set_random_seed(seed)
        results = generator.generate_batch(
            [encoding.tokens for encoding in tokenizer.encode_batch(texts)],
            max_batch_size=-(-len(texts) // settings["inter_threads"]),
            max_length=work.new_tokens,
            min_length=work.new_tokens,
            include_prompt_in_result=False,
            sampling_topk=TOP_K if work.sampled else 1,
            sampling_temperature=TEMPERATURE if work.sampled else 1,
        )
        return [[tokenizer.decode(result.sequences_ids[0]), len(result.sequences_ids[0])] for result in results]

    return generate


def _translator(job: Job) -> Predict:
    translator = ctranslate2.Translator(str(job.folder), **_settings(job))
    tokenizer = load_tokenizer(job.checkpoint)

    def translate(texts: list[str], seed: int) -> list[str]:
        results = translator.translate_batch(  # sorts by length itself
            [encoding.tokens for encoding in tokenizer.encode_batch([T5_PREFIX + text for text in texts])],
            max_batch_size=TRANSLATION_ROWS // job.work.beam,
            beam_size=job.work.beam,
            max_decoding_length=LONGEST_TRANSLATION,
        )
        return tokenizer.decode_batch([list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results])

    return translate


def _encoder(job: Job) -> Predict:
    network = ctranslate2.Encoder(str(job.folder), **_settings(job))
    encoder = Encoder(job.checkpoint, job.work.task)
    head = dict(np.load(job.folder / "head.npz"))
    pool = ThreadPoolExecutor(network.num_encoders)

    def score(batch: Batch) -> np.ndarray:
        lengths = batch["attention_mask"].sum(1)
        ids = [row[:length].tolist() for row, length in zip(batch["input_ids"], lengths, strict=True)]
        states = np.asarray(network.forward_batch(ids).last_hidden_state)
        if job.work.task == "classify":
            states = np.maximum(states[:, 0] @ head["pre_classifier.weight"].T + head["pre_classifier.bias"], 0)
        return states @ head["classifier.weight"].T + head["classifier.bias"]

    each = pool.map if job.work.batched else map
    return lambda texts, seed: encoder.predict(texts, ENCODER_BATCH_TOKENS, lambda batches: each(score, batches))
