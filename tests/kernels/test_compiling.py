"""Choosing an instruction set, the cache of compiled code, and the check at first use."""

from dataclasses import replace

import llvmlite.binding as llvm
import pytest

from heedful.errors import HeedfulError
from heedful.kernels import compiler, instruction_sets, self_test, team
from heedful.kernels.instruction_sets import INSTRUCTION_SETS, chosen
from heedful.kernels.linear import linear
from heedful.kernels.matrices import Matrix, Shape
from heedful.kernels.memory import allocate
from heedful.kernels.step import ROWS, Buffer


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("avx512-zen", "vpdpbusd", "vpmaddubsw"),
        ("avx512-bf16", "vpdpbusd", "vpmaddubsw"),
        ("avx512-vnni", "vpdpbusd", "vpmaddubsw"),
        ("avx-vnni", "{vex}", "zmm"),
        ("avx2", "vpmaddubsw", "vpdpbusd"),
        ("arm-dot", "sdot", "smull2"),
    ],
)
def test_each_instruction_set_compiles_to_its_own_instructions_on_any_host(name, present, absent):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    isa, shape = INSTRUCTION_SETS[name], Shape(64, 64)
    machine = compiler.target_machine(isa, f"{isa.machine}-unknown-linux-gnu")
    step = linear(Matrix(shape, allocate(shape.bytes)), ROWS, Buffer(128), Buffer(256))
    assembly = machine.emit_assembly(compiler.optimised(step.emit, isa, machine))
    assert present in assembly
    assert absent not in assembly


def test_an_instruction_set_that_the_cpu_lacks_is_refused(monkeypatch):
    monkeypatch.setenv("HEEDFUL_ISA", "mmx")
    with pytest.raises(HeedfulError, match=r"'mmx'.*portable"):
        chosen()


def test_a_wrong_kernel_is_caught_at_first_use(monkeypatch, tmp_path):
    monkeypatch.setenv("HEEDFUL_CACHE", str(tmp_path))
    monkeypatch.setenv("HEEDFUL_ISA", "faulty")
    portable = INSTRUCTION_SETS["portable"]
    monkeypatch.setitem(INSTRUCTION_SETS, "faulty", replace(portable, name="faulty", unsigned_weights=True))
    monkeypatch.setattr(instruction_sets, "supported", lambda: ("faulty",))
    with pytest.raises(HeedfulError, match="faulty kernels give wrong results"):
        self_test.check_kernels()


def compilations_in_a_new_process(monkeypatch):
    monkeypatch.setattr(compiler, "_loaded", {})
    emitted = []
    assert compiler.address_of("replay", lambda module: emitted.append(team.emit_replay(module)), chosen())
    return len(emitted)


def test_code_is_compiled_once_and_again_if_its_file_is_damaged(monkeypatch, tmp_path):
    monkeypatch.setenv("HEEDFUL_CACHE", str(tmp_path))
    assert [compilations_in_a_new_process(monkeypatch) for _ in range(2)] == [1, 0]
    [file] = tmp_path.rglob("*.o")
    file.write_bytes(file.read_bytes()[:100])
    assert [compilations_in_a_new_process(monkeypatch) for _ in range(2)] == [1, 0]


def test_a_cache_that_cannot_be_written_only_costs_time(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HEEDFUL_CACHE", str(tmp_path / "file"))
    assert [compilations_in_a_new_process(monkeypatch) for _ in range(2)] == [1, 1]
