"""OpenVINO: encoders in NNCF's static int8, and its GenAI package with int8 weights for generation."""

import numpy as np
import openvino
import openvino_genai as genai

from ..workloads import TEMPERATURE, TOP_K, Job, Predict
from .encoding import Batch, Encoder

BATCH_TOKENS = 384
STEP_TOKENS = 1024  # a long prompt is read in one step
LOOKUP_NGRAM, DRAFT_TOKENS = 2, 5


def load(job: Job) -> Predict:
    return _generator(job) if job.work.task == "generate" else _encoder(job)


def _generator(job: Job) -> Predict:
    work = job.work
    scheduler = genai.SchedulerConfig()  # also turns off the default prefix cache, which would skip a repeated prompt
    scheduler.max_num_batched_tokens = STEP_TOKENS
    settings = {"INFERENCE_NUM_THREADS": job.threads, "scheduler_config": scheduler}
    if work.batched or work.new_tokens == 1:
        settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 128
    elif "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        settings["KV_CACHE_PRECISION"] = "bf16"
    drafts = work.new_tokens > 1 and not work.sampled
    if drafts:
        settings["prompt_lookup"] = True
    pipeline = genai.LLMPipeline(job.folder, "CPU", **settings)
    config = pipeline.get_generation_config()
    config.apply_chat_template = False
    config.min_new_tokens = config.max_new_tokens = work.new_tokens
    config.do_sample, config.temperature, config.top_k = work.sampled, TEMPERATURE, TOP_K
    if drafts:
        config.max_ngram_size, config.num_assistant_tokens = LOOKUP_NGRAM, DRAFT_TOKENS

    def generate(texts: list[str], seed: int) -> list[list]:
        config.rng_seed = seed
        return [[text, work.new_tokens] for text in pipeline.generate(texts, config).texts]

    return generate


def _encoder(job: Job) -> Predict:
    """A file goes fastest as one stream for each core; one sentence needs all the cores."""
    streams = job.threads if job.work.batched else 1
    settings = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": job.threads, "INFERENCE_PRECISION_HINT": "f32"}
    network = openvino.Core().compile_model(job.folder / "model.xml", "CPU", settings)
    encoder = Encoder(job.checkpoint, job.work.task)
    request, queue = network.create_infer_request(), openvino.AsyncInferQueue(network, streams)

    def score(batches: list[Batch]) -> list[np.ndarray]:
        if streams == 1:
            return [request.infer(batch)[0] for batch in batches]
        scores: dict[int, np.ndarray] = {}
        queue.set_callback(lambda done, index: scores.update({index: done.get_output_tensor(0).data.copy()}))
        for index, batch in enumerate(batches):
            queue.start_async(batch, index)
        queue.wait_all()
        return [scores[index] for index in range(len(batches))]

    return lambda texts, seed: encoder.predict(texts, BATCH_TOKENS, score)
