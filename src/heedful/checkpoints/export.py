"""Writes a pretrained model, fine-tuned or not, back in its family's format."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from heedful.blocks.config import ActivationName
from heedful.checkpoints.atomic import check_destination, replacing
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.families.family import Family
from heedful.checkpoints.families.known import FAMILIES, SEVERAL_LABELS, recognise
from heedful.checkpoints.files import write_json, write_tensors
from heedful.checkpoints.generation import write_decoding
from heedful.checkpoints.pooling import read_at_first_token
from heedful.checkpoints.renaming import export_weights
from heedful.errors import HeedfulError
from heedful.networks.config import NetworkConfig

_OF_THE_OLD_TASK = {"_num_labels", "num_labels", "id2label", "label2id", "finetuning_task", "prefix"}
_OUTDATED = {"torch_dtype", "_name_or_path", "problem_type", "label_thresholds", *_OF_THE_OLD_TASK}
# Left beside the new files, these would be read as part of the new model.
_OF_AN_EARLIER_MODEL = {
    "added_tokens.json",
    "chat_template.jinja",
    "generation_config.json",
    "source.spm",
    "special_tokens_map.json",
}


def export(checkpoint: Checkpoint, path: str | Path, overwrite: bool = False) -> None:
    """The checkpoint must be in float, as `open_checkpoint` gives it."""
    family = FAMILIES.get(checkpoint.origin.get("family", ""))
    if checkpoint.network.config.base is not None:
        raise HeedfulError("Transformers has no class for a translator built on an encoder, so it cannot be exported")
    if family is None:
        raise HeedfulError(
            "Transformers has no class for a model that Heedful trained from scratch; "
            "only a Hugging Face checkpoint, or a model trained --from one, can be exported"
        )
    if checkpoint.network.config.readout_norm and family.head_activation:
        checkpoint = _with_pooling_layer(checkpoint, family.head_activation)
    settings, config = _settings(checkpoint, family), checkpoint.network.config
    check_destination(path, overwrite)
    with replacing(Path(path)) as staging:
        write_tensors(staging / "model.safetensors", export_weights(family, checkpoint.network))
        write_json(staging / "config.json", settings)
        _write_tokenizers(checkpoint, staging)
        if config.decoder:
            padding = {"pad_token_id": settings.get("pad_token_id")}
            write_json(staging / "generation_config.json", write_decoding(checkpoint.decoding, config) | padding)
        written = {file.name for file in staging.iterdir()}
    for name in _OF_AN_EARLIER_MODEL - written:
        Path(path, name).unlink(missing_ok=True)


def _with_pooling_layer(checkpoint: Checkpoint, activation: ActivationName) -> Checkpoint:
    network, settings = read_at_first_token(checkpoint.network, activation), checkpoint.origin["config"]
    layers = {name: network.config.reader.layers for name in ("num_hidden_layers", "n_layers") if name in settings}
    return replace(checkpoint, network=network, origin=checkpoint.origin | {"config": settings | layers})


def _settings(checkpoint: Checkpoint, family: Family) -> dict[str, Any]:
    config = checkpoint.network.config
    settings = {name: value for name, value in checkpoint.origin["config"].items() if name not in _OUTDATED}
    settings["architectures"] = [name for name, kind in family.classes.items() if kind == config.kind][:1]
    settings["dtype"] = "float32"
    if checkpoint.labels:
        settings["id2label"] = {str(number): label for number, label in enumerate(checkpoint.labels)}
        settings["label2id"] = {label: number for number, label in enumerate(checkpoint.labels)}
    if checkpoint.thresholds:
        settings["problem_type"] = SEVERAL_LABELS
        settings["label_thresholds"] = dict(zip(checkpoint.labels, checkpoint.thresholds, strict=True))
    if config.decoder:
        settings["tie_word_embeddings"] = config.tied_head
    if checkpoint.decoding.prefix:
        settings["prefix"] = checkpoint.decoding.prefix
    if _arithmetic(recognise(settings)[1]) != _arithmetic(config):
        raise HeedfulError(
            f"this model cannot be exported: training gave it parts that Transformers' {settings['model_type']} lacks"
        )
    return settings


def _arithmetic(config: NetworkConfig) -> NetworkConfig:
    """The config without what has no bearing on the scores for given tokens."""
    encoder, decoder = (stack and replace(stack, dropout=0) for stack in (config.encoder, config.decoder))
    return replace(config, encoder=encoder, decoder=decoder, before=(), after=(), start=0, ends=())


def _write_tokenizers(checkpoint: Checkpoint, folder: Path) -> None:
    options = {name: value for name, value in checkpoint.origin["tokenizer_config"].items() if "_file" not in name}
    options.pop("name_or_path", None)
    options |= {name: _marked(value) for name, value in options.items() if name.endswith(("_token", "_tokens"))}
    if checkpoint.languages:
        options["source_lang"], options["target_lang"] = checkpoint.languages
    write_json(folder / "tokenizer_config.json", options)
    if checkpoint.chat_template:
        (folder / "chat_template.jinja").write_text(checkpoint.chat_template, encoding="utf-8")
    if checkpoint.target_tokenizer is checkpoint.tokenizer:
        checkpoint.tokenizer.save(folder / "tokenizer.json")
        return

    from heedful.checkpoints.sentencepieces import write_model  # only Marian has two

    source, target = checkpoint.tokenizer.backend, checkpoint.target_tokenizer.backend
    write_model(source, folder / "source.spm")
    write_model(target, folder / "target.spm")
    write_json(folder / "vocab.json", _in_order(source.get_vocab()))
    if options.get("separate_vocabs"):
        write_json(folder / "target_vocab.json", _in_order(target.get_vocab()))


def _marked(token: Any) -> Any:
    """`special_tokens_map.json` describes a token without the mark that `tokenizer_config.json` needs."""
    if isinstance(token, list):
        return list(map(_marked, token))
    return token | {"__type": "AddedToken"} if isinstance(token, dict) and "content" in token else token


def _in_order(vocabulary: dict[str, int]) -> dict[str, int]:
    return dict(sorted(vocabulary.items(), key=lambda entry: entry[1]))
