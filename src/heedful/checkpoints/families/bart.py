"""BART, and Marian, which is BART with sinusoidal positions and no norm after the embeddings."""

from dataclasses import replace

from heedful.blocks.config import StackConfig
from heedful.checkpoints.families.family import Family, Names, Settings, activation, require, within
from heedful.networks.config import Kind, NetworkConfig

LAYER = {
    "attention.qkv": "self_attn.{q,k,v}_proj",
    "attention.out": "self_attn.out_proj",
    "attention_norm": "self_attn_layer_norm",
    "cross.query": "encoder_attn.q_proj",
    "cross.key_value": "encoder_attn.{k,v}_proj",
    "cross.out": "encoder_attn.out_proj",
    "cross_norm": "encoder_attn_layer_norm",
    "mlp.up": "fc1",
    "mlp.down": "fc2",
    "mlp_norm": "final_layer_norm",
}
SIDE = {
    "inputs.table": "embed_tokens",
    "inputs.positions": "embed_positions",
    "inputs.norm": "layernorm_embedding",
    **within("stack.layers.#.", "layers.#.", LAYER),
}
COPIES = ("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head")


def marian_stack(settings: Settings, side: str) -> StackConfig:
    require(settings, normalize_before=False, add_final_layer_norm=False)
    width, heads = settings["d_model"], settings[f"{side}_attention_heads"]
    return StackConfig(
        settings["vocab_size"],
        width,
        settings[f"{side}_layers"],
        heads,
        head_width=width // heads,
        hidden=settings[f"{side}_ffn_dim"],
        context=settings["max_position_embeddings"],
        activation=activation(settings, "activation_function", "gelu"),
        bias=True,
        dropout=settings.get("dropout", 0.1),
        norm_weights=True,
        norm_first=False,
        embedding_scale=width**0.5 if settings.get("scale_embedding") else 1.0,
        positions="sinusoidal_halves",
    )


def configure_marian(settings: Settings, kind: Kind) -> NetworkConfig:
    encoder, decoder = marian_stack(settings, "encoder"), marian_stack(settings, "decoder")
    if not (shared := settings.get("share_encoder_decoder_embeddings", True)):
        decoder = replace(decoder, vocabulary=settings.get("decoder_vocab_size") or decoder.vocabulary)
    tied = settings.get("tie_word_embeddings", True)  # in Transformers 5, this also unties the two input tables
    return NetworkConfig(kind, encoder, decoder, shared_embeddings=shared and tied, tied_head=tied, head_bias=True)


def configure_bart(settings: Settings, kind: Kind) -> NetworkConfig:
    marian = configure_marian(settings, kind)
    encoder, decoder = (
        replace(stack, positions="learned", first_position=2, embedding_norm=True)
        for stack in (marian.reader, marian.writer)
    )
    return replace(marian, encoder=encoder, decoder=decoder)


def names(config: NetworkConfig) -> Names:
    sides = within("encoder.", "encoder.", SIDE) | within("", "decoder.", SIDE)
    shared = {"encoder.inputs.table": "shared"} if config.shared_embeddings else {}
    return sides | shared | {"head.table": "lm_head", "head.bias": "final_logits_bias"}


BART = Family(
    {"BartForConditionalGeneration": "encoder-decoder", "BartModel": "encoder-decoder"},
    configure_bart,
    names,
    prefix="model.",
    ignored=r"(en|de)coder\.version",
    copies=COPIES,
    decoder_start=2,
)
MARIAN = Family(
    {"MarianMTModel": "encoder-decoder"},
    configure_marian,
    names,
    prefix="model.",
    ignored=r"(en|de)coder\.embed_positions\.weight",
    copies=COPIES,
)
