"""Heedful's own model folder."""

import math
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from heedful.checkpoints.atomic import check_destination, current, replacing
from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.checkpoints.files import read_json, read_tensors, write_json, write_tensors
from heedful.checkpoints.stored import Stored
from heedful.errors import HeedfulError
from heedful.networks.building import outline
from heedful.networks.config import NetworkConfig
from heedful.text.tokenizer import Tokenizer

FORMAT = 1
CONFIG, WEIGHTS, TRAINING = "config.json", "model.safetensors", "training.json"
TOKENIZER, TARGET_TOKENIZER = "tokenizer.json", "target-tokenizer.json"


def save(checkpoint: Checkpoint, path: str | Path, overwrite: bool = False) -> None:
    """Whatever stops a save, the folder holds the old model or the new one. Its other files are left alone."""
    check_destination(path, overwrite)
    separate = checkpoint.target_tokenizer is not checkpoint.tokenizer
    config = {
        "heedful_format": FORMAT,
        "task": checkpoint.task,
        "labels": checkpoint.labels,
        "thresholds": checkpoint.thresholds,
        "languages": checkpoint.languages,
        "network": asdict(checkpoint.network.config),
        "decoding": asdict(checkpoint.decoding),
        "target_tokenizer": separate,
        "chat_template": checkpoint.chat_template,
        "origin": checkpoint.origin,
    }
    with replacing(Path(path)) as staging:
        write_tensors(staging / WEIGHTS, dict(checkpoint.network.named_parameters()))
        write_json(staging / CONFIG, config)
        write_json(staging / TRAINING, checkpoint.training)
        checkpoint.tokenizer.save(staging / TOKENIZER)
        if separate:
            checkpoint.target_tokenizer.save(staging / TARGET_TOKENIZER)


def is_ours(folder: Path) -> bool:
    config = current(folder, CONFIG)
    if not config.exists():
        raise HeedfulError(f"{folder} is not a model: it has no {CONFIG}")
    return "heedful_format" in read_json(config)


def find(folder: Path) -> Stored:
    file = partial(current, folder)
    config = read_json(file(CONFIG))
    if (version := config["heedful_format"]) != FORMAT:
        raise HeedfulError(f"{folder} has model format {version}, and this Heedful reads {FORMAT}; upgrade Heedful")
    tokenizer = Tokenizer.load(file(TOKENIZER))
    target_tokenizer = Tokenizer.load(file(TARGET_TOKENIZER)) if config.get("target_tokenizer") else tokenizer
    training = read_json(file(TRAINING)) if file(TRAINING).exists() else {}
    try:
        checkpoint = Checkpoint(
            config["task"],
            outline(_network_config(config["network"])),
            tokenizer,
            target_tokenizer,
            tuple(config["labels"]),
            tuple(config["languages"]) if config["languages"] else None,
            _decoding(config["decoding"]),
            config["chat_template"],
            config["origin"],
            training,
            tuple(map(float, config.get("thresholds", ()))),
        )
    except KeyError as error:
        raise HeedfulError(f"{file(CONFIG)} is damaged: it lacks {error}") from error
    except (TypeError, ValueError, ArithmeticError, AssertionError, RuntimeError) as error:
        raise HeedfulError(f"{file(CONFIG)} is damaged: {error}") from error
    return Stored(str(folder), checkpoint, [file(WEIGHTS)], partial(read_tensors, file(WEIGHTS)))


def _decoding(values: dict[str, Any]) -> Decoding:
    """The settings for writing are checked with each request, which may change them."""
    decoding = replace(Decoding(**values), banned=tuple(values["banned"]))
    if not isinstance(penalty := decoding.outside_penalty, int | float) or not math.isfinite(penalty):
        raise ValueError(f"outside_penalty must be a finite number, not {penalty!r}")
    return decoding


def _network_config(values: dict[str, Any]) -> NetworkConfig:
    config = NetworkConfig.from_dict(values)
    for part in filter(None, (config, config.encoder, config.decoder, config.base)):
        for name, hint in get_type_hints(type(part)).items():
            if get_origin(hint) is Literal and getattr(part, name) not in get_args(hint):
                raise ValueError(f"{name} cannot be {getattr(part, name)!r}")
    return config
