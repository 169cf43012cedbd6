"""Reading and writing settings and weights, with errors that name the file. Nothing here runs a file's code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from heedful.errors import HeedfulError


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes())
    except OSError as error:
        raise HeedfulError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise HeedfulError(f"{path} is damaged: {error}") from error
    if not isinstance(values, dict):
        raise HeedfulError(f"{path} is damaged: it does not hold a JSON object")
    return values


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(values, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Safetensors are memory-mapped, so a tensor costs nothing until it is used."""
    if not path.is_file():
        raise HeedfulError(f"{path} is missing")
    if path.suffix == ".bin":
        return _read_pickled_tensors(path)
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise HeedfulError(f"{path} is damaged or unreadable: {error}") from error


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    """Writes float32, and refuses weights that training has ruined."""
    floats = {name: tensor.detach().to("cpu", torch.float32).contiguous() for name, tensor in tensors.items()}
    seen = set()
    for name, tensor in floats.items():
        if not tensor.sum().isfinite():
            raise HeedfulError(f"the model was not saved, because its tensor {name} holds NaN or infinity")
        if tensor.data_ptr() in seen:  # two tables that were read from one, which safetensors would refuse
            floats[name] = tensor.clone()
        seen.add(tensor.data_ptr())
    save_file(floats, path, metadata={"format": "pt"})


def _read_pickled_tensors(path: Path) -> dict[str, Tensor]:
    refusal = f"{path} is damaged or holds more than tensors; it was not loaded, since that could run its code"
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a broken pickle can fail in any way
        raise HeedfulError(refusal) from error
    if not isinstance(tensors, dict) or not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
        raise HeedfulError(refusal)
    return tensors
