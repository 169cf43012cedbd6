"""A new head for a trained encoder."""

from dataclasses import replace

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.families.known import FAMILIES
from heedful.errors import HeedfulError
from heedful.networks.config import NetworkConfig


def head_config(checkpoint: Checkpoint, task: str, labels: int) -> NetworkConfig:
    """This model's encoder as a tagger or a classifier. A pretrained one gets the head that its family can export."""
    config = checkpoint.network.config
    if config.decoder is not None:
        raise HeedfulError(f"a model that writes text cannot be tuned to {task}; start from an encoder, such as a BERT")
    if task == checkpoint.task:
        return replace(config, labels=labels)
    if config.readout == "last":
        raise HeedfulError(f"this classifier reads only from left to right, so it cannot be tuned to {task}")
    if task == "tag":
        return replace(config, kind="tagger", labels=labels, readout="mean", head_activation=None)
    config = replace(config, kind="classifier", labels=labels)
    if family := FAMILIES.get(checkpoint.origin.get("family", "")):
        return replace(config, readout="first", head_activation=family.head_activation)
    return config
