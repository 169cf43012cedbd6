"""GPT-2."""

from heedful.blocks.config import StackConfig
from heedful.checkpoints.families.family import Family, Names, Settings, activation, require, within
from heedful.networks.config import Kind, NetworkConfig

LAYER = {
    "attention_norm": "ln_1",
    "attention.qkv": "attn.c_attn",
    "attention.out": "attn.c_proj",
    "mlp_norm": "ln_2",
    "mlp.up": "mlp.c_fc",
    "mlp.down": "mlp.c_proj",
}


def configure(settings: Settings, kind: Kind) -> NetworkConfig:
    require(settings, scale_attn_by_inverse_layer_idx=False, add_cross_attention=False)
    width, heads = settings["n_embd"], settings["n_head"]
    stack = StackConfig(
        settings["vocab_size"],
        width,
        settings["n_layer"],
        heads,
        head_width=width // heads,
        hidden=settings.get("n_inner") or 4 * width,
        context=settings["n_positions"],
        activation=activation(settings, "activation_function", "gelu_new"),
        bias=True,
        dropout=settings.get("resid_pdrop", 0.1),
        norm_weights=True,
        norm_epsilon=settings.get("layer_norm_epsilon", 1e-5),
        scaled_scores=settings.get("scale_attn_weights", True),
        positions="learned",
    )
    return NetworkConfig(kind, decoder=stack, tied_head=settings.get("tie_word_embeddings", True))


def names(config: NetworkConfig) -> Names:
    outer = {"inputs.table": "wte", "inputs.positions": "wpe", "stack.norm": "ln_f", "head.table": "lm_head"}
    return outer | within("stack.layers.#.", "h.#.", LAYER)


GPT2 = Family(
    {"GPT2LMHeadModel": "decoder", "GPT2Model": "decoder"},
    configure,
    names,
    prefix="transformer.",
    ignored=r"h\.\d+\.attn\.(masked_)?bias",
    copies=("wte", "lm_head"),
    transposed=r"h\.\d+\.(attn|mlp)\..*weight",
)
