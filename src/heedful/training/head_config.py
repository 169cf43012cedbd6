"""A new head for a trained encoder."""

from dataclasses import replace

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError
from heedful.networks.config import NetworkConfig


def head_config(checkpoint: Checkpoint, task: str, labels: int) -> NetworkConfig:
    """This model's encoder under a linear head. A classifier reads the mean state, which suits a frozen one best."""
    config = checkpoint.network.config
    if config.decoder is not None:
        raise HeedfulError(f"a model that writes text cannot be tuned to {task}; start from an encoder, such as a BERT")
    config = replace(config, labels=labels, head_activation=None)
    if task == "classify":
        return replace(
            config, kind="classifier", readout="last" if config.readout == "last" else "mean", readout_norm=True
        )
    if config.readout == "last":
        raise HeedfulError(f"this classifier reads only from left to right, so it cannot be tuned to {task}")
    return replace(config, kind="tagger", readout="mean", readout_norm=False)
