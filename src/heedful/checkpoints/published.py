"""A folder in Transformers' layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.checkpoints.families.family import Settings
from heedful.checkpoints.families.known import SEVERAL_LABELS, recognise
from heedful.checkpoints.files import read_json, read_tensors
from heedful.checkpoints.generation import read_decoding, with_start_and_ends
from heedful.checkpoints.renaming import import_weights
from heedful.checkpoints.stored import Stored
from heedful.checkpoints.vocabularies import frame, read_tokenizers, special_tokens
from heedful.data.languages import language_code
from heedful.errors import HeedfulError
from heedful.networks.building import outline

WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_TASKS = {"decoder": "generate", "encoder-decoder": "translate", "tagger": "tag", "classifier": "classify"}


def find(folder: Path, name: str) -> Stored:
    with blaming(name):
        settings = read_settings(folder)
        family, config, labels = recognise(settings)
        options = _optional(folder / "special_tokens_map.json") | _optional(folder / "tokenizer_config.json")
        tokenizer, target_tokenizer = read_tokenizers(folder, settings["model_type"], options)
        special, (before, after) = special_tokens(settings["model_type"], options), frame(tokenizer)
        config, decoding = replace(config, before=before, after=after if config.encoder else ()), Decoding()
        if config.decoder:
            generation = _optional(folder / "generation_config.json") or settings
            end = target_tokenizer.backend.token_to_id(special.get("eos_token", ""))
            usual = {"eos_token_id": end, "decoder_start_token_id": family.decoder_start}
            config = with_start_and_ends(config, generation, settings, usual)
            decoding = read_decoding(generation, config, settings.get("prefix") or "")
        origin = {
            "name": name,
            "family": settings["model_type"],
            "special_tokens": special,
            "config": settings,
            "tokenizer_config": {key: value for key, value in options.items() if key != "chat_template"},
        }
        checkpoint = Checkpoint(
            _TASKS.get(config.kind),
            outline(config),
            tokenizer,
            target_tokenizer,
            labels,
            _languages(options),
            decoding,
            _chat_template(folder, options),
            origin,
            thresholds=_thresholds(settings, labels) if config.kind == "classifier" else (),
        )
        files = weight_files(folder)
        if not files:
            raise HeedfulError("it has no weights: expected model.safetensors or pytorch_model.bin")

    def read_weights() -> dict[str, Tensor]:
        with blaming(name):
            tensors = {key: tensor for file in files for key, tensor in read_tensors(file).items()}
            tied = config.tied_head or bool(settings.get("tie_word_embeddings"))
            return import_weights(family, checkpoint.network, tensors, tied)

    return Stored(name, checkpoint, files, read_weights)


def read_settings(folder: Path) -> dict[str, Any]:
    """BERT's own format of config, which some small BERTs still have, is older than `model_type`."""
    settings = read_json(folder / "config.json")
    return {"model_type": "bert"} | settings if settings.get("type_vocab_size") == 2 else settings


def weight_files(folder: Path) -> list[Path]:
    """The one file of weights, or the shards that an index lists; none if there is neither."""
    found = next((folder / name for name in WEIGHTS if (folder / name).exists()), None)
    if found is None or found.suffix != ".json":
        return [found] if found else []
    return [folder / Path(shard).name for shard in sorted(set(read_json(found).get("weight_map", {}).values()))]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Names the model in an error. A setting of the wrong type shows as the failure of whatever reads it."""
    try:
        yield
    except HeedfulError as error:
        raise HeedfulError(f"cannot load {name}: {error}") from error
    except KeyError as error:
        raise HeedfulError(f"cannot load {name}: its settings lack {error}") from error
    except (TypeError, AttributeError, ArithmeticError, ValueError, IndexError, RuntimeError) as error:
        raise HeedfulError(f"cannot load {name}: its files are damaged ({error})") from error


def _optional(path: Path) -> dict[str, Any]:
    return read_json(path) if path.exists() else {}


def _thresholds(settings: Settings, labels: tuple[str, ...]) -> tuple[float, ...]:
    """Transformers keeps no thresholds. `label_thresholds` is the key under which an export keeps ours."""
    if settings.get("problem_type") != SEVERAL_LABELS:
        return ()
    return tuple(float(settings.get("label_thresholds", {}).get(label, 0.5)) for label in labels)


def _languages(options: Settings) -> tuple[str, str] | None:
    source, target = (language_code(options.get(side) or "") for side in ("source_lang", "target_lang"))
    return (source, target) if source and target else None


def _chat_template(folder: Path, options: Settings) -> str | None:
    if (file := folder / "chat_template.jinja").exists():
        return file.read_text(encoding="utf-8")
    template = options.get("chat_template")
    if isinstance(template, list):
        return next((entry["template"] for entry in template if entry["name"] == "default"), None)
    return template
