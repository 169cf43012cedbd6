"""Llama, and models of its shape such as SmolLM2."""

from heedful.blocks.config import StackConfig
from heedful.checkpoints.families.family import Family, Names, Settings, activation, require, unsupported, within
from heedful.networks.config import Kind, NetworkConfig

LAYER = {
    "attention_norm": "input_layernorm",
    "attention.qkv": "self_attn.{q,k,v}_proj",
    "attention.out": "self_attn.o_proj",
    "mlp_norm": "post_attention_layernorm",
    "mlp.up": "mlp.{gate,up}_proj",
    "mlp.down": "mlp.down_proj",
}


def configure(settings: Settings, kind: Kind) -> NetworkConfig:
    rotary = {**settings, **(settings.get("rope_parameters") or {})}
    require(rotary, rope_scaling=None, rope_type="default", partial_rotary_factor=1)
    if (bias := settings.get("attention_bias", False)) != settings.get("mlp_bias", False):
        raise unsupported("attention_bias" if bias else "mlp_bias", True)
    width, heads = settings["hidden_size"], settings["num_attention_heads"]
    stack = StackConfig(
        settings["vocab_size"],
        width,
        settings["num_hidden_layers"],
        heads,
        head_width=settings.get("head_dim") or width // heads,
        hidden=settings["intermediate_size"],
        context=settings.get("max_position_embeddings", 2048),
        shared_heads=heads // (settings.get("num_key_value_heads") or heads),
        activation=activation(settings, "hidden_act", "silu"),
        gated=True,
        bias=bias,
        norm="rms",
        norm_weights=True,
        norm_epsilon=settings.get("rms_norm_eps", 1e-6),
        positions="rotary",
        rotary_base=float(rotary.get("rope_theta", 10_000)),
    )
    return NetworkConfig(kind, decoder=stack, tied_head=settings.get("tie_word_embeddings", False))


def names(config: NetworkConfig) -> Names:
    outer = {"inputs.table": "embed_tokens", "stack.norm": "norm", "head.table": "lm_head"}
    return outer | within("stack.layers.#.", "layers.#.", LAYER)


LLAMA = Family(
    {"LlamaForCausalLM": "decoder"},
    configure,
    names,
    prefix="model.",
    ignored=r".*rotary_emb\.inv_freq",
    copies=("embed_tokens", "lm_head"),
)
