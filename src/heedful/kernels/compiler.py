"""Turn emitted code into machine code, keep it on disk, and load it into this process."""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
from llvmlite import ir

from heedful.kernels.instruction_sets import InstructionSet, target

ENTRY = "entry"  # the one function that a module exports
Emitter = Callable[[ir.Module], None]

_loaded: dict[str, tuple[int, llvm.ExecutionEngine]] = {}
compile_seconds: list[float] = []  # for each module that this process found in no cache


def target_machine(isa: InstructionSet, triple: str) -> llvm.TargetMachine:
    """A machine with the features of `isa` and no others, so that a forced instruction set is really the one run."""
    features = ",".join(f"+{feature}" for feature in isa.features)
    return llvm.Target.from_triple(triple).create_target_machine(features=features, opt=2, jit=True)


def optimised(emit: Emitter, isa: InstructionSet, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    source = ir.Module()
    source.triple, source.data_layout = machine.triple, str(machine.target_data)
    target.set(isa)
    emit(source)
    module = llvm.parse_assembly(str(source))
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False  # done by hand
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return module


def address_of(name: str, emit: Emitter, isa: InstructionSet) -> int:
    """The address of the code that `emit` writes, which `name` must identify. It is compiled only if not cached."""
    name = f"{isa.name} {name}"
    if name not in _loaded:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = target_machine(isa, llvm.get_process_triple())
        path = cache_folder() / (hashlib.sha256(name.encode()).hexdigest()[:32] + ".o")
        code = _read(path)
        if code is None:
            _announce()
            began = time.monotonic()
            code = machine.emit_object(optimised(emit, isa, machine))
            _write(path, code)
            compile_seconds.append(time.monotonic() - began)
        engine = llvm.create_mcjit_compiler(empty := llvm.parse_assembly(""), machine)
        engine.remove_module(empty)  # or the whole code generator would be paged in to compile it
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _loaded[name] = engine.get_function_address(ENTRY), engine
    return _loaded[name][0]


@functools.cache
def source_digest() -> str:
    """Changes with any line of this package, so that neither stale code nor a stale weight layout is ever loaded."""
    digest = hashlib.sha256(f"{llvmlite.__version__} {llvm.get_process_triple()}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def cache_root() -> Path:
    """Where Heedful keeps what can be made again: HEEDFUL_CACHE, or `heedful` in the user's cache folder."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(os.environ.get("HEEDFUL_CACHE") or Path(user_cache, "heedful"))


def cache_folder() -> Path:
    return cache_root() / "kernels" / source_digest()


def _read(path: Path) -> bytes | None:
    """The cached code, unless it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    code, checksum = stored[:-32], stored[-32:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _write(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # with a read-only home, each process compiles for itself
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(code + hashlib.sha256(code).digest())
            draft.replace(path)


@functools.cache
def _announce() -> None:
    print("Compiling kernels for this CPU; this takes a few seconds, once.", file=sys.stderr)
