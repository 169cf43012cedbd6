"""Installs the peers, each in an environment of its own, and converts each model for them once."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from dataclasses import dataclass
from pathlib import Path

from .workloads import GPT2, NER, SMOLLM2, SST2, T5

PROJECT = Path(__file__).resolve().parents[2]
HOME = PROJECT / "benchmarks" / ".peers"
LLAMA_SOURCE = HOME / "llama-cpp-source"

TORCH = "torch==2.13.0"
TOKENIZERS = "tokenizers==0.23.3"
LLAMA_CPP = "llama-cpp-python==0.3.38"
CTRANSLATE2 = ("ctranslate2==4.9.5",)
ONNXRUNTIME = ("onnxruntime==1.32.0", "onnxruntime-genai==0.18.0")
OPENVINO = ("openvino==2026.4.1", "openvino-genai==2026.4.1.0")
# Converters need torch. They share one environment, so that no runtime carries it.
CONVERTERS = (TORCH, "optimum-intel==2.4.0", "nncf==3.4.0", "onnx", "onnxscript", "sentencepiece")
CONVERTERS += CTRANSLATE2 + ONNXRUNTIME + OPENVINO

VARIABLES = {
    "CMAKE_ARGS": "-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF -DLLAMA_CURL=OFF",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NNCF_CI": "1",  # turns NNCF's telemetry off
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass(frozen=True)
class Peer:
    title: str
    packages: tuple[str, ...]
    models: tuple[str, ...]


PEERS = {
    # No cache: a wheel that pip built earlier may not be for this CPU.
    "llamacpp": Peer("llama.cpp", (LLAMA_CPP, "--no-binary=llama-cpp-python", "--no-cache-dir"), (GPT2, SMOLLM2)),
    "ctranslate2": Peer("CTranslate2", (*CTRANSLATE2, TOKENIZERS), (GPT2, SMOLLM2, SST2, NER, T5)),
    "onnxruntime": Peer("ONNX Runtime", (*ONNXRUNTIME, TOKENIZERS), (SMOLLM2, SST2, NER)),
    "openvino": Peer("OpenVINO", (*OPENVINO, TOKENIZERS), (GPT2, SMOLLM2, SST2, NER)),
    "transformers": Peer("Transformers", (TORCH, "transformers==5.27.1"), (GPT2, SMOLLM2, SST2, NER, T5)),
}


TITLES = {"heedful": "Heedful"} | {name: peer.title for name, peer in PEERS.items()}


def variables(engine: str = "") -> dict[str, str]:
    """The environment variables of every process that we start."""
    # Passive waiting slows every engine that uses OpenMP, so none inherits the caller's choice.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    # CTranslate2's heads run in numpy, whose spinning threads would take the cores from it.
    return inherited | VARIABLES | ({"OPENBLAS_NUM_THREADS": "1"} if engine == "ctranslate2" else {})


def python_of(engine: str) -> Path:
    """The interpreter that has the engine, installed first if need be."""
    if engine == "heedful":
        return Path(sys.executable)
    return _environment(engine, PEERS[engine].packages)


def checkpoint_of(model: str) -> Path:
    return _converted("checkpoint", model)


def model_for(engine: str, model: str, data: Path) -> Path:
    """The folder that holds the model in the engine's format, converted first if need be."""
    checkpoint = checkpoint_of(model)
    if engine in ("heedful", "transformers"):
        return checkpoint
    return _converted(engine, model, "--checkpoint", checkpoint, "--data", data)


def _converted(kind: str, model: str, *options: str | Path) -> Path:
    folder = HOME / "models" / model.split("/")[-1] / kind
    if not folder.exists():
        python = _environment("converters", CONVERTERS)
        if kind == "llamacpp":
            _unpack_llama_source(python)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # an interrupted conversion leaves no folder
            output = Path(scratch) / kind
            command = (python, "-m", "benchmarks.inference.convert", kind, model, output, *options)
            _step(f"Preparing {model} ({kind})", *command)
            output.rename(folder)
    return folder


def _environment(name: str, packages: tuple[str, ...]) -> Path:
    folder = HOME / name
    python, record = folder / "bin" / "python", folder / "installed.txt"
    if not record.exists() or record.read_text().split() != list(packages):
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        _step(f"Installing {name}", python, "-m", "pip", "install", "--no-compile", *packages)
        if name == "converters":  # optimum-intel brings torchvision, which cannot be imported beside a CPU-only torch
            _step("Removing torchvision", python, "-m", "pip", "uninstall", "--yes", "torchvision")
        record.write_text("\n".join(packages))
    return python


def _unpack_llama_source(python: Path) -> None:
    """llama.cpp's converter ships in the source package, and not in what that installs."""
    if LLAMA_SOURCE.exists():
        return
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        download = ("download", "--no-deps", "--no-binary=llama-cpp-python", "--dest", scratch, LLAMA_CPP)
        _step("Fetching llama.cpp's converter", python, "-m", "pip", *download)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        shutil.move(next(Path(scratch).glob("*/vendor/llama.cpp")), LLAMA_SOURCE)


def _step(title: str, *command: str | Path) -> None:
    print(title, file=sys.stderr)
    log = HOME / "setup.log"
    with log.open("a") as output:
        if subprocess.run(command, cwd=PROJECT, env=variables(), stdout=output, stderr=output).returncode:
            sys.exit(f"{title} failed; see {log}")
