"""T5, T5 1.1 and FLAN-T5."""

from dataclasses import replace

from heedful.blocks.config import StackConfig
from heedful.checkpoints.families.family import Family, Names, Settings, activation, within
from heedful.networks.config import Kind, NetworkConfig

CONTEXT = 2048  # relative positions set no limit; this is the longest input that FLAN-T5 was trained on
ATTENTION = {
    "attention_norm": "0.layer_norm",
    "attention.qkv": "0.SelfAttention.{q,k,v}",
    "attention.heads.relative": "0.SelfAttention.relative_attention_bias",
    "attention.out": "0.SelfAttention.o",
}
CROSS = {
    "cross_norm": "1.layer_norm",
    "cross.query": "1.EncDecAttention.q",
    "cross.key_value": "1.EncDecAttention.{k,v}",
    "cross.out": "1.EncDecAttention.o",
}


def configure(settings: Settings, kind: Kind) -> NetworkConfig:
    mlp = settings.get("feed_forward_proj", "relu")
    implied = "gelu_new" if mlp == "gated-gelu" else mlp.removeprefix("gated-")
    encoder = StackConfig(
        settings["vocab_size"],
        settings["d_model"],
        settings["num_layers"],
        settings["num_heads"],
        head_width=settings["d_kv"],
        hidden=settings["d_ff"],
        context=CONTEXT,
        activation=activation(settings, "dense_act_fn", implied),
        gated=settings.get("is_gated_act", mlp.startswith("gated-")),
        dropout=settings.get("dropout_rate", 0.1),
        norm="rms",
        norm_weights=True,
        norm_epsilon=settings.get("layer_norm_epsilon", 1e-6),
        scaled_scores=False,
        positions="relative",
        relative_buckets=settings.get("relative_attention_num_buckets", 32),
        relative_distance=settings.get("relative_attention_max_distance", 128),
    )
    decoder = replace(encoder, layers=settings.get("num_decoder_layers") or encoder.layers)
    # Transformers 5 saves every T5 as tied, and tells the later ones, which are not, by their unscaled outputs.
    tied = settings.get("scale_decoder_outputs", settings.get("tie_word_embeddings", True))
    scale = encoder.width**-0.5 if tied else 1.0
    return NetworkConfig(kind, encoder, decoder, shared_embeddings=True, tied_head=tied, head_scale=scale)


def names(config: NetworkConfig) -> Names:
    up = "wi_{0,1}" if config.reader.gated else "wi"
    mlp = {"mlp_norm": "layer_norm", "mlp.up": f"DenseReluDense.{up}", "mlp.down": "DenseReluDense.wo"}
    return {
        "encoder.inputs.table": "shared",
        **within("encoder.stack.layers.#.", "encoder.block.#.layer.", ATTENTION | within("", "1.", mlp)),
        "encoder.stack.norm": "encoder.final_layer_norm",
        **within("stack.layers.#.", "decoder.block.#.layer.", ATTENTION | CROSS | within("", "2.", mlp)),
        "stack.norm": "decoder.final_layer_norm",
        "head.table": "lm_head",
    }


T5 = Family(
    {"T5ForConditionalGeneration": "encoder-decoder", "T5WithLMHeadModel": "encoder-decoder"},
    configure,
    names,
    ignored=r".*EncDecAttention\.relative_attention_bias\.weight",
    copies=("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head"),
    decoder_start=0,
)
