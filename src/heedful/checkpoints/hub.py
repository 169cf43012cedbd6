"""The Hugging Face Hub. A model that is in its cache is used as it is, without a word to the network."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from huggingface_hub.errors import (
    GatedRepoError,
    HFValidationError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from heedful.checkpoints import folder
from heedful.checkpoints.families.known import recognise
from heedful.checkpoints.published import WEIGHTS, blaming, read_settings, weight_files
from heedful.checkpoints.vocabularies import vocabulary_files
from heedful.errors import HeedfulError

_EXTRAS = (
    "added_tokens.json",
    "chat_template.jinja",
    "generation_config.json",
    "special_tokens_map.json",
    "target_vocab.json",
    "tokenizer_config.json",
    folder.TARGET_TOKENIZER,
    folder.TRAINING,
)


def fetch(name: str, revision: str | None) -> Path:
    """The folder that holds this model, downloaded if need be."""
    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        return _download(name, revision)
    except HeedfulError:
        raise
    except GatedRepoError as error:
        raise HeedfulError(f"{name} is gated: accept its terms on the Hub, then run `hf auth login`") from error
    except RevisionNotFoundError as error:
        raise HeedfulError(f"{name} has no revision {revision}") from error
    except (RepositoryNotFoundError, HFValidationError) as error:
        raise HeedfulError(f"{name} is neither a folder here nor a model that you can see on the Hub") from error
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise HeedfulError(f"{name} is not a folder here, and downloading it from the Hub failed: {cause}") from error


def _is_whole(snapshot: Path) -> bool:
    weights = weight_files(snapshot)
    has_tokenizer = vocabulary_files([path.name for path in snapshot.iterdir()])
    return bool(weights and has_tokenizer) and all(file.exists() for file in weights)


def _download(name: str, revision: str | None) -> Path:
    """Only the files that we read. The weights come last, once the config has been accepted."""
    from huggingface_hub import hf_hub_download, model_info

    present = {file.rfilename for file in model_info(name, revision=revision, timeout=15).siblings or ()}
    if "config.json" not in present:
        raise HeedfulError(f"{name} is not a model that Heedful can run: it has no config.json")
    snapshot = Path(hf_hub_download(name, "config.json", revision=revision)).parent
    if not folder.is_ours(snapshot):
        with blaming(name):
            recognise(read_settings(snapshot))
    weights = [file for file in WEIGHTS if file in present][:1]
    for file in [*sorted(present.intersection(_EXTRAS)), *vocabulary_files(present), *weights]:
        hf_hub_download(name, file, revision=snapshot.name)
    for shard in weight_files(snapshot):
        hf_hub_download(name, shard.name, revision=snapshot.name)
    return snapshot
