"""BERT and its near relations: DistilBERT, RoBERTa and XLM-R. MiniLM is a BERT."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from heedful.blocks.config import ActivationName, StackConfig
from heedful.checkpoints.families.family import Family, Names, Settings, activation, require, within
from heedful.networks.config import Kind, NetworkConfig

INPUTS = within(
    "inputs.",
    "embeddings.",
    {
        "table": "word_embeddings",
        "positions": "position_embeddings",
        "segments": "token_type_embeddings",
        "norm": "LayerNorm",
    },
)
BERT_LAYERS = within(
    "stack.layers.#.",
    "encoder.layer.#.",
    {
        "attention.qkv": "attention.self.{query,key,value}",
        "attention.out": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "mlp.up": "intermediate.dense",
        "mlp.down": "output.dense",
        "mlp_norm": "output.LayerNorm",
    },
)
DISTILBERT_LAYERS = within(
    "stack.layers.#.",
    "transformer.layer.#.",
    {
        "attention.qkv": "attention.{q,k,v}_lin",
        "attention.out": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "mlp.up": "ffn.lin1",
        "mlp.down": "ffn.lin2",
        "mlp_norm": "output_layer_norm",
    },
)
DISTILBERT_SETTINGS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
    "hidden_dropout_prob": "dropout",
}
CLASSES: dict[str, Kind] = {
    "Model": "encoder",
    "ForMaskedLM": "encoder",
    "ForPreTraining": "encoder",
    "ForSequenceClassification": "classifier",
    "ForTokenClassification": "tagger",
}
PRETRAINING_HEADS = (
    r"(cls|lm_head|pooler|vocab_(transform|layer_norm|projector))\..*|embeddings\.(position|token_type)_ids"
)


def bert_stack(settings: Settings) -> StackConfig:
    require(settings, position_embedding_type="absolute", is_decoder=False, add_cross_attention=False)
    width, heads = settings["hidden_size"], settings["num_attention_heads"]
    return StackConfig(
        settings["vocab_size"],
        width,
        settings["num_hidden_layers"],
        heads,
        head_width=width // heads,
        hidden=settings["intermediate_size"],
        context=settings["max_position_embeddings"],
        activation=activation(settings, "hidden_act", "gelu"),
        bias=True,
        dropout=settings.get("hidden_dropout_prob", 0.1),
        norm_weights=True,
        norm_epsilon=settings.get("layer_norm_eps", 1e-12),
        norm_first=False,
        embedding_norm=True,
        segments=settings.get("type_vocab_size", 2),
        positions="learned",
    )


def distilbert_stack(settings: Settings) -> StackConfig:
    renamed = {bert: settings[own] for bert, own in DISTILBERT_SETTINGS.items()}
    return bert_stack({**settings, **renamed, "type_vocab_size": 0, "layer_norm_eps": 1e-12})


def roberta_stack(settings: Settings) -> StackConfig:
    stack, first = bert_stack(settings), settings.get("pad_token_id", 1) + 1
    return replace(stack, first_position=first, context=stack.context - first)


def configure(
    stack: Callable[[Settings], StackConfig], head_activation: ActivationName, settings: Settings, kind: Kind
) -> NetworkConfig:
    config = NetworkConfig(kind, stack(settings))
    return replace(config, readout="first", head_activation=head_activation) if kind == "classifier" else config


def names(layers: Names, classifier: tuple[str, str], config: NetworkConfig) -> Names:
    if config.kind == "encoder":
        return INPUTS | layers
    hidden, out = classifier
    head = {"head.hidden": hidden, "head.out": out} if config.kind == "classifier" else {"head.out": "classifier"}
    return within("encoder.", "", INPUTS | layers) | head


def relation(
    name: str,
    prefix: str,
    stack: Callable[[Settings], StackConfig],
    layers: Names,
    classifier: tuple[str, str],
    head_activation: ActivationName,
) -> Family:
    return Family(
        {name + ending: kind for ending, kind in CLASSES.items()},
        partial(configure, stack, head_activation),
        partial(names, layers, classifier),
        prefix,
        ignored=PRETRAINING_HEADS,
        head_activation=head_activation,
    )


ROBERTA_HEAD = ("classifier.dense", "classifier.out_proj")
BERT = relation("Bert", "bert.", bert_stack, BERT_LAYERS, ("pooler.dense", "classifier"), "tanh")
DISTILBERT = relation(
    "DistilBert", "distilbert.", distilbert_stack, DISTILBERT_LAYERS, ("pre_classifier", "classifier"), "relu"
)
ROBERTA = relation("Roberta", "roberta.", roberta_stack, BERT_LAYERS, ROBERTA_HEAD, "tanh")
XLM_ROBERTA = relation("XLMRoberta", "roberta.", roberta_stack, BERT_LAYERS, ROBERTA_HEAD, "tanh")
