"""llama.cpp with Q8_0 weights, through its C interface: the `Llama` class cannot batch, and adds work to each token."""

import ctypes

import llama_cpp
from llama_cpp._internals import LlamaBatch, LlamaContext, LlamaModel, LlamaSampler
from llama_cpp._logger import set_verbose

from ..workloads import TEMPERATURE, TOP_K, Job, Predict

STREAM_TOKENS, LONG_PROMPT_TOKENS = 256, 768


def load(job: Job) -> Predict:
    set_verbose(False)
    llama_cpp.llama_backend_init()
    work = job.work
    streams = work.count if work.batched else 1
    model = LlamaModel(path_model=str(job.folder / "model.gguf"), params=llama_cpp.llama_model_default_params())
    settings = llama_cpp.llama_context_default_params()
    settings.n_threads = settings.n_threads_batch = job.threads
    settings.n_seq_max = streams
    settings.n_ctx = settings.n_batch = streams * (STREAM_TOKENS if work.new_tokens > 1 else LONG_PROMPT_TOKENS)
    settings.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
    if work.new_tokens == 1:
        settings.type_k = settings.type_v = llama_cpp.GGML_TYPE_F32
    context = LlamaContext(model=model, params=settings)
    batch = LlamaBatch(n_tokens=settings.n_batch, embd=0, n_seq_max=1)

    def add(tokens: list[int], stream: int, start: int) -> int:
        """Returns the row of the last token, the only one scored."""
        rows = batch.batch
        for position in range(start, len(tokens)):
            row = rows.n_tokens
            rows.token[row], rows.pos[row], rows.logits[row] = tokens[position], position, position == len(tokens) - 1
            rows.n_seq_id[row], rows.seq_id[row][0] = 1, stream
            rows.n_tokens += 1
        return rows.n_tokens - 1

    def generate(texts: list[str], seed: int) -> list[list]:
        sampler = _sampler(model, work.sampled, seed)
        context.kv_cache_clear()
        sequences = [model.tokenize(text.encode(), add_bos=False, special=False) for text in texts]
        for step in range(work.new_tokens):
            batch.reset()
            rows = [add(tokens, stream, len(tokens) - 1 if step else 0) for stream, tokens in enumerate(sequences)]
            context.decode(batch)
            for tokens, row in zip(sequences, rows, strict=True):
                tokens.append(llama_cpp.llama_sampler_sample(sampler.sampler, context.ctx, row))
        return [[_text(model, tokens[-work.new_tokens :]), work.new_tokens] for tokens in sequences]

    return generate


def _sampler(model: LlamaModel, sampled: bool, seed: int) -> LlamaSampler:
    sampler = LlamaSampler()
    sampler.add_logit_bias(model.n_vocab(), {model.token_eos(): float("-inf")})
    if sampled:
        sampler.add_top_k(TOP_K)
        sampler.add_temp(TEMPERATURE)
        sampler.add_dist(seed)
    else:
        sampler.add_greedy()
    return sampler


def _text(model: LlamaModel, tokens: list[int]) -> str:
    """`LlamaModel.detokenize` fails on a token of more than 32 bytes, and GPT-2 has some."""
    text = ctypes.create_string_buffer(256 * len(tokens))
    ids = (llama_cpp.llama_token * len(tokens))(*tokens)
    size = llama_cpp.llama_detokenize(model.vocab, ids, len(tokens), text, len(text), False, False)
    return text.raw[:size].decode(errors="replace")
