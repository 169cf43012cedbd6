"""Packed int8 weights on disk, so that a later start reads no float matrix. Deleting them loses nothing."""

import functools
import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from heedful.blocks.inputs import Inputs
from heedful.blocks.leaves import Embedding, Linear
from heedful.blocks.readouts import VocabularyHead
from heedful.checkpoints.files import read_json, read_tensors, write_json
from heedful.checkpoints.stored import Stored
from heedful.errors import HeedfulError
from heedful.inference.int8.copy import int8_copy, packed_weights
from heedful.inference.int8.table_on_disk import TableOnDisk
from heedful.kernels.compiler import cache_root, source_digest
from heedful.kernels.instruction_sets import chosen
from heedful.networks.building import Network, assemble

MATRICES, FLOATS, RECORD = "matrices.bin", "floats.safetensors", "record.json"
KEPT_UNUSED = 30 * 24 * 3600  # seconds
_CODE = ("blocks", "networks", "checkpoints", "inference")


class PackedCache:
    """The entry of one model. Its name changes with the model's files, its config and the code that packs it."""

    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.folder = self._locate()

    def read(self) -> tuple[Network, str | None] | None:
        """The int8 copy and its fault, if any; or None if the entry is missing or damaged."""
        outline = self.stored.outline.network
        try:
            record = read_json(self.folder / RECORD)
            network = assemble(outline.config, dict(outline.named_parameters()) | read_tensors(self.folder / FLOATS))
            with (self.folder / MATRICES).open("rb") as file:
                copy = int8_copy(network, packed=file, paired=bool(record.get("paired")))
            for name, table in _token_tables(outline).items():
                on_disk = TableOnDisk(self.folder / f"{name}.bin", *table.weight.shape)
                for owner, module in outline.named_modules():
                    if isinstance(module, Inputs) and module.table is table:
                        copy.set_submodule(f"{owner}.table", on_disk)
        except (HeedfulError, OSError):
            return None
        if record.get("checksum") != _checksum(copy):
            return None
        with suppress(OSError):
            os.utime(self.folder)
        return copy, record.get("fault")

    def write(self, network: Network, copy: Network, fault: str | None) -> None:
        """Does nothing where the cache cannot be written, or if the model changed while it was being packed."""
        with suppress(OSError, SafetensorError):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            if self._locate() != self.folder:
                return
            self._evict()
            with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
                (draft := Path(scratch, "entry")).mkdir()
                (draft / MATRICES).write_bytes(packed_weights(copy).data)
                save_file(_small_floats(network), draft / FLOATS)
                for name, table in _token_tables(network).items():
                    table.weight.detach().numpy().tofile(draft / f"{name}.bin")
                for path in set(draft.iterdir()) - {draft / MATRICES}:  # which has a checksum instead
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())
                record = {"model": self.stored.name, "checksum": _checksum(copy), "fault": fault, "paired": copy.paired}
                write_json(draft / RECORD, record)
                draft.rename(self.folder)

    def _locate(self) -> Path:
        files = [file.resolve() for file in self.stored.weight_files]
        states = [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)]
        version = _digest(states, self.stored.outline.network.config, _code_digest())
        model = _digest(files, chosen().pairs)  # unlike CPUs that share a home folder must not evict each other's
        return cache_root() / "weights" / f"{model}-{version}"

    def _evict(self) -> None:
        """Other versions of this model go, and whatever has long been unused."""
        model, _ = self.folder.name.split("-")
        for entry in self.folder.parent.iterdir():
            if entry.name.startswith(model) or entry.stat().st_mtime < time.time() - KEPT_UNUSED:
                shutil.rmtree(entry, ignore_errors=True)


def _token_tables(network: Network) -> dict[str, Embedding]:
    """The tables of input embeddings; a shared one is listed once."""
    inputs = {module.table for module in network.modules() if isinstance(module, Inputs)}
    return {name: module for name, module in network.named_modules() if module in inputs}


def _small_floats(network: Network) -> dict[str, Tensor]:
    """The other weights that an int8 copy reads as floats: norms and positions."""
    large = [module for module in network.modules() if isinstance(module, Linear | VocabularyHead)]
    elsewhere = {weights for module in (*large, *_token_tables(network).values()) for weights in module.parameters()}
    return {name: weights.detach() for name, weights in network.named_parameters() if weights not in elsewhere}


def _checksum(copy: Network) -> int:
    """A sum runs at the speed of memory, and shows a file that a crash left with holes."""
    return int(packed_weights(copy).view(np.uint64).sum())


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def _code_digest() -> str:
    files = [file for package in _CODE for file in sorted((Path(__file__).parents[2] / package).rglob("*.py"))]
    return _digest(source_digest(), [hashlib.sha256(file.read_bytes()).digest() for file in files])
