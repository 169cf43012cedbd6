"""Tiny random networks of every architecture, with awkward sizes."""

from dataclasses import replace

import numpy as np
import torch

from heedful.blocks.config import StackConfig
from heedful.networks.building import build
from heedful.networks.config import NetworkConfig

VOCABULARY = 300
PLAIN = StackConfig(VOCABULARY, width=20, layers=2, heads=2, head_width=6, hidden=28, context=96, bias=True)
MODERN = replace(PLAIN, positions="rotary", qk_norm=True, embedding_norm=True, bias=False)
LLAMA = replace(PLAIN, positions="rotary", heads=4, shared_heads=2, norm="rms", norm_weights=True, gated=True)
BERT = replace(PLAIN, positions="learned", norm_first=False, norm_weights=True, embedding_norm=True, activation="gelu")
T5 = replace(PLAIN, positions="relative", relative_buckets=8, relative_distance=16, norm="rms", scaled_scores=False)
UNORDERED = replace(PLAIN, positions="none")
NARROW = replace(PLAIN, width=12)


def writer(kind, encoder, decoder, **options):
    return NetworkConfig(kind, encoder, decoder, start=0, ends=(1,), after=(1,) if encoder else (), **options)


GENERATORS = {
    "decoder": writer("decoder", None, MODERN, tied_head=True),
    "decoder-textbook": writer("decoder", None, replace(PLAIN, norm="none"), head_bias=True),
    "decoder-llama": writer("decoder", None, replace(LLAMA, activation="silu")),
    "window": writer("window", None, UNORDERED, window=3),
}
TRANSLATORS = {
    "transformer": writer("encoder-decoder", MODERN, MODERN, shared_embeddings=True, tied_head=True),
    "transformer-t5": writer("encoder-decoder", T5, T5, tied_head=True, head_scale=0.5),
    "transformer-bart": writer("encoder-decoder", replace(BERT, width=12), replace(BERT, first_position=2)),
    "pooled-add": writer("encoder-decoder", NARROW, PLAIN, bridge="pooled-add"),
    "pooled-concat": writer("encoder-decoder", NARROW, PLAIN, bridge="pooled-concat"),
    "pooled-prefix": writer("encoder-decoder", NARROW, PLAIN, bridge="pooled-prefix"),
    "prefix-decoder": writer("prefix-decoder", None, MODERN),
    "rnn": writer("recurrent", UNORDERED, UNORDERED, bridge="last-state"),
    "rnn-attention": writer("recurrent", UNORDERED, UNORDERED),
}
WRITERS = GENERATORS | TRANSLATORS
LABELLERS = {
    "tagger": NetworkConfig("tagger", MODERN, labels=4),
    "tagger-bert": NetworkConfig("tagger", replace(BERT, segments=2), labels=4, before=(2,), after=(1,)),
    "mean": NetworkConfig("classifier", MODERN, labels=4),
    "cls": NetworkConfig("classifier", PLAIN, labels=4, readout="first", before=(2,), head_activation="tanh"),
    "last": NetworkConfig("classifier", MODERN, labels=4, readout="last", after=(0,)),
}


def random_network(config, seed=0):
    """Every weight is random, also those that training starts at zero."""
    torch.manual_seed(seed)
    network = build(config).eval()
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.15)
    return network


def random_rows(lengths, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.integers(3, VOCABULARY, length).tolist() for length in lengths]
