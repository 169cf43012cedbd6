"""Transformers' `generate` drives our own networks here, so any difference is one of search."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import GENERATORS, LLAMA, random_network
from transformers import GenerationConfig, GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Decoding
from heedful.inference.request import Request
from heedful.inference.scheduler import decode

VOCABULARY = 24


class Wrapped(PreTrainedModel, GenerationMixin):
    def __init__(self, network):
        super().__init__(PretrainedConfig(vocab_size=VOCABULARY))
        self.network = network

    def forward(self, input_ids, **_):
        states = self.network(Tokens.of(input_ids.tolist()))
        return CausalLMOutput(logits=self.network.head(states).unflatten(0, input_ids.shape))


decodings = st.builds(
    Decoding,
    temperature=st.just(0),
    max_tokens=st.integers(1, 16),
    min_tokens=st.sampled_from([0, 0, 1, 5]),
    length_penalty=st.sampled_from([1.0, 2.0, 0.6, 0.0, -1.0]),
    early_stopping=st.booleans(),
    no_repeat_ngram=st.sampled_from([0, 1, 2, 3]),
    repetition_penalty=st.sampled_from([1.0, 1.0, 1.4, 0.8]),
    forced_first=st.sampled_from([None, 7]),
    forced_last=st.sampled_from([None, 1]),
    banned=st.sampled_from([(), (0,), (4, 9)]),
)


@pytest.mark.filterwarnings("ignore:Unfeasible length")
@pytest.mark.parametrize("beam", [1, 2, 4])
@settings(max_examples=60)
@given(decodings, st.sampled_from([(1,), (1, 2, 3)]), st.integers(0, 30), st.lists(st.integers(4, 8), max_size=4))
def test_the_same_tokens_as_transformers(beam, decoding, ends, seed, more_prompt):
    config = replace(GENERATORS["decoder"], decoder=replace(LLAMA, vocabulary=VOCABULARY), tied_head=False, ends=ends)
    network = random_network(config, seed)
    prompt = [5] if decoding.forced_first else [5, *more_prompt]  # there, only a lone start token has a forced first
    theirs = GenerationConfig(
        num_beams=beam,
        max_new_tokens=decoding.max_tokens,
        min_length=decoding.min_tokens + len(prompt),
        no_repeat_ngram_size=decoding.no_repeat_ngram,
        repetition_penalty=decoding.repetition_penalty,
        forced_bos_token_id=decoding.forced_first,
        forced_eos_token_id=decoding.forced_last,
        bad_words_ids=[[token] for token in decoding.banned] or None,
        eos_token_id=list(ends),
        pad_token_id=0,
        use_cache=False,
        **({"length_penalty": decoding.length_penalty, "early_stopping": decoding.early_stopping} if beam > 1 else {}),
    )
    expected = Wrapped(network).generate(torch.tensor([prompt]), theirs)[0, len(prompt) :].tolist()
    output = decode(network, [Request(replace(decoding, beam=beam), prompt)])[0]
    assert output.tokens == [token for token in expected if token not in ends]
