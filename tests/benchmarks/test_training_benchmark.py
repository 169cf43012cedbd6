import pytest
from corpora import examples

from benchmarks.training.engines import Result, run_heedful
from benchmarks.training.report import markdown


@pytest.mark.parametrize(
    ("name", "ours", "verdict"),
    [
        ("btc", Result(29.6, 0.75, 10**9), "0.74 in 30 s | yes"),
        ("btc", Result(33, 0.73, 10**9), "no: score, time"),
        ("shakespeare-15s", Result(15, 2.4, 5 * 10**9), "2.45 in 15 s | no: memory"),
        ("shakespeare-15s", Result(15, 2.5, 10**9), "no: score |"),
    ],
)
def test_a_row_is_held_to_its_target_or_to_a_third_of_trainers_time(name, ours, verdict):
    assert verdict in markdown({name: {"heedful": ours, "trainer": Result(90, 0.74, 10**9)}})


@pytest.mark.slow
def test_running_text_is_tested_on_its_last_tenth(tmp_path):
    [text] = examples("generate")
    (tmp_path / "shakespeare").mkdir()
    (tmp_path / "shakespeare" / "input.txt").write_text(text)
    result = run_heedful("shakespeare-15s", tmp_path, ["--steps", "30"], tmp_path / "model")
    assert (tmp_path / "test.txt").read_text() == text[len(text) * 9 // 10 :]
    assert result.score < 4 and result.peak_bytes > 10**8
