"""Between Transformers' generation settings and a model's `Decoding`."""

from dataclasses import replace
from typing import Any

from heedful.checkpoints.checkpoint import Decoding
from heedful.checkpoints.families.family import Settings, require, unsupported
from heedful.errors import HeedfulError
from heedful.networks.config import NetworkConfig

_SEARCH = {
    "beam": "num_beams",
    "max_tokens": "max_new_tokens",
    "min_tokens": "min_new_tokens",
    "length_penalty": "length_penalty",
    "early_stopping": "early_stopping",
    "no_repeat_ngram": "no_repeat_ngram_size",
    "repetition_penalty": "repetition_penalty",
    "forced_first": "forced_bos_token_id",
    "forced_last": "forced_eos_token_id",
}
_SAMPLING = {"temperature": 1.0, "top_k": 50, "top_p": 1.0}  # Transformers' defaults
_NOT_HONOURED = {
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "typical_p": 1,
    "min_p": 0,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "begin_suppress_tokens": None,
    "exponential_decay_length_penalty": None,
    "force_words_ids": None,
    "forced_decoder_ids": None,
    "sequence_bias": None,
    "stop_strings": None,
    "guidance_scale": 1,
    "top_h": None,
    "dola_layers": None,
    "token_healing": False,
    "watermarking_config": None,
}


def with_start_and_ends(config: NetworkConfig, *sources: Settings) -> NetworkConfig:
    """Each comes from the first source that names a token of the vocabulary. A class's default often lies past it."""

    def tokens(name: str) -> tuple[int, ...]:
        for found in (source.get(name) for source in sources):
            listed = found if isinstance(found, list) else [] if found is None else [found]
            if usable := tuple(token for token in listed if 0 <= token < config.writer.vocabulary):
                return usable
        return ()

    ends = tokens("eos_token_id")
    starts = tokens("decoder_start_token_id") if config.encoder else tokens("bos_token_id") + ends
    if not starts or not ends:
        raise HeedfulError(f"its config gives no usable {'decoder_start_token_id' if ends else 'eos_token_id'}")
    return replace(config, start=starts[0], ends=ends)


def read_decoding(generation: Settings, config: NetworkConfig, prefix: str) -> Decoding:
    require(generation, **_NOT_HONOURED)
    given = {name: value for name, value in generation.items() if value is not None}
    for name in _SEARCH.values():
        if isinstance(given.get(name), str | list):
            raise unsupported(name, given[name])
    values = {ours: given[theirs] for ours, theirs in _SEARCH.items() if theirs in given}
    if config.encoder:  # these two count the start token; a decoder's would count its prompt, which varies
        if "max_length" in given:
            values.setdefault("max_tokens", given["max_length"] - 1)
        values.setdefault("min_tokens", max(given.get("min_length", 0) - 1, 0))
    if given.get("do_sample"):
        values |= {name: given.get(name, usual) for name, usual in _SAMPLING.items()}
    words = given.get("bad_words_ids", [])
    if any(len(word) != 1 for word in words):
        raise unsupported("bad_words_ids", words)
    banned = [token for [token] in words if token not in config.ends] + given.get("suppress_tokens", [])
    return Decoding(**values, banned=tuple(banned), prefix=prefix if prefix.strip() else "")


def write_decoding(decoding: Decoding, config: NetworkConfig) -> dict[str, Any]:
    usual = Decoding()
    values = {
        theirs: getattr(decoding, ours)
        for ours, theirs in _SEARCH.items()
        if getattr(decoding, ours) != getattr(usual, ours)
    }
    if any(getattr(decoding, name) != getattr(usual, name) for name in _SAMPLING):
        values |= {name: getattr(decoding, name) for name in _SAMPLING} | {"do_sample": True}
    if decoding.banned:
        values["bad_words_ids"] = [[token] for token in decoding.banned]
    values["decoder_start_token_id" if config.encoder else "bos_token_id"] = config.start
    return values | {"eos_token_id": config.ends[0] if len(config.ends) == 1 else list(config.ends)}
