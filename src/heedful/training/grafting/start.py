"""The start of a translator that reads through a pretrained encoder's lower layers and learns the rest anew."""

import random
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError
from heedful.networks.architectures import ARCHITECTURES, Shape, Vocabulary
from heedful.networks.building import build, count_parameters
from heedful.networks.config import NetworkConfig
from heedful.networks.encoder_decoder import EncoderDecoder
from heedful.networks.encoders import Encoder, Labeller
from heedful.networks.grafted import Base
from heedful.tasks.catalogue import Examples, Task
from heedful.text.narrowing import narrow
from heedful.text.vocabulary import CLS, END, START, train_tokenizer
from heedful.training.finetuning import check_vocabulary
from heedful.training.grafting.features import borrowed_meanings, token_features
from heedful.training.grafting.scaffold import DerivedEmbedding, FrozenBase, finished
from heedful.training.settings import Recipe, of_section
from heedful.training.sizing import LONGEST_CONTEXT, Workload, scratch_settings
from heedful.training.start import Start

_SAMPLE_PAIRS, _MEASURED_SENTENCES = 30_000, 200
_LAYERS = (2, 2)  # new ones, of the encoder and the decoder
_BASE_SHARE = 5 / 12  # of the pretrained layers; later ones serve the encoder's own task
_BASE_TIME = 0.2  # the most of a time budget for one pass of those layers over the corpus
_INT8_GAIN = 7  # such a pass, against a training step of as many parameters
_COMMON = 3  # occurrences in the sample, for a source token to get a vector of its own
_OWN_RATE = 0.3  # of those vectors
_FIXED = {"target_vocabulary", "tied_head", "prefix", "source_width"}


def from_encoder(
    task: Task,
    examples: Examples,
    base: Checkpoint,
    name: str,
    work: Workload,
    chosen: Mapping[str, Any],
    device: torch.device,
) -> Start:
    """The source keeps the encoder's tokens. The target gets a vocabulary of its own, which can write any text."""
    if fixed := sorted(chosen.keys() & _FIXED):
        raise HeedfulError(f"{', '.join(fixed)} cannot be set for a translator that is built on an encoder.")
    encoder = base.network.encoder if isinstance(base.network, Labeller) else base.network
    assert isinstance(encoder, Encoder)
    if encoder.config.readout == "last":
        raise HeedfulError(f"Cannot learn to translate from {name}: it is a decoder that classifies.")
    if chosen.get("context", 0) > (longest := encoder.config.reader.context):
        raise HeedfulError(f"{name} reads at most {longest} tokens at once, so context cannot be {chosen['context']}.")
    share, draw = _SAMPLE_PAIRS / len(examples), random.Random(0).random
    sample = [pair for pair in examples if draw() < share]
    sources, targets = [pair.source for pair in sample], [pair.target for pair in sample]

    habits = replace(task.habits, layers=_LAYERS)
    settings = scratch_settings(habits, work, chosen, lambda sizes: count_parameters(_configured(sizes, 1)))
    tokenizer, kept = narrow(base.tokenizer, sources)
    target_tokenizer = train_tokenizer(targets, settings["vocabulary"])
    settings["vocabulary"] = target_tokenizer.size
    settings["context"] = chosen.get("context", min(LONGEST_CONTEXT, longest))

    lower = _lower_layers(encoder, kept, work)
    before, after = (tuple(map(kept.index, tokens)) for tokens in (encoder.config.before, encoder.config.after))
    config = replace(_configured(settings, len(kept)), base=lower.stack.config, before=before, after=after)
    network = _without_tables(config)
    checkpoint = Checkpoint(task.name, network, tokenizer, target_tokenizer, decoding=task.decoding)
    notes = check_vocabulary(task, sample, checkpoint, name)

    read, _ = Tokens.of([ids[: config.input_limit] for ids in tokenizer.encode(sources)]).framed(before, after)
    measured = read.select(np.arange(0, len(read), len(read) // _MEASURED_SENTENCES + 1))
    source_features = token_features(lower.inputs.table.weight.detach(), tokenizer)
    meanings = borrowed_meanings(target_tokenizer, base.tokenizer, encoder.inputs.table.weight.detach(), targets)
    width, common = config.writer.width, np.flatnonzero(np.bincount(read.ids) >= _COMMON)
    written = DerivedEmbedding(token_features(meanings, target_tokenizer), np.arange(len(meanings)), width, width**-0.5)
    network.set_submodule("encoder.base", FrozenBase(lower, measured, device))
    network.set_submodule("encoder.inputs.table", DerivedEmbedding(source_features, common, width, 0.5))
    network.set_submodule("inputs.table", written)
    network.set_submodule("head.table", written)

    shape, recipe = Shape(**of_section(Shape, settings)), Recipe(**of_section(Recipe, settings))
    learning = [name for name, weights in network.named_parameters() if weights.requires_grad]
    rates = {name: _OWN_RATE if name.endswith("table.table.weight") else 1.0 for name in learning}
    sizes = {"vocabulary": target_tokenizer.size, "base_layers": lower.stack.config.layers}
    record = {"from": name, "settings": sizes | asdict(shape) | asdict(recipe)}
    return Start(checkpoint, recipe, rates, habits.most_epochs, record, notes=notes, finish=finished)


def _configured(settings: Mapping[str, Any], source_tokens: int) -> NetworkConfig:
    vocabulary = Vocabulary(source_tokens, settings["vocabulary"], 0, START, END, CLS)
    return ARCHITECTURES["translate"]["transformer"].configure(Shape(**of_section(Shape, settings)), vocabulary)


def _lower_layers(encoder: Encoder, kept: list[int], work: Workload) -> Base:
    """As many as are useful and as the time allows, with the embeddings of the tokens kept."""
    config = encoder.config.reader
    layers = round(_BASE_SHARE * config.layers)
    if work.budget.seconds:
        cost = sum(weights.numel() for weights in encoder.stack.layers[0].parameters())
        seconds = work.seconds_for(work.tokens(len(kept)), cost) / _INT8_GAIN
        layers = min(layers, int(_BASE_TIME * work.budget.seconds / seconds))
    with torch.device("meta"):
        lower = Base(replace(config, vocabulary=len(kept), layers=max(layers, 1), dropout=0.0))
    # Copies, so that the rest of the encoder's file can leave memory.
    weights = {name: encoder.get_parameter(name).detach() for name, _ in lower.named_parameters()}
    copies = {name: x[kept] if name == "inputs.table.weight" else x.clone() for name, x in weights.items()}
    lower.load_state_dict(copies, assign=True)
    return lower.eval()


def _without_tables(config: NetworkConfig) -> EncoderDecoder:
    """A random network, less the large parts that are about to be replaced."""
    assert config.base is not None
    base, encoder = replace(config.base, vocabulary=1, layers=0), replace(config.reader, vocabulary=1)
    network = build(replace(config, base=base, encoder=encoder))
    assert isinstance(network, EncoderDecoder)
    network.config = network.encoder.config = config
    return network
