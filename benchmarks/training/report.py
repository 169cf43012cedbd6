"""The results as a table."""

from .engines import Result
from .rows import ROWS

_TITLES = {"heedful": "Heedful", "trainer": "Transformers' Trainer", "frozen": "Frozen encoder, logistic regression"}
_MOST_BYTES = 4e9


def markdown(results: dict[str, dict[str, Result]]) -> str:
    lines = ["| Row | Engine | Time | Score | Peak memory | Target | Met |", "|---|---|---|---|---|---|---|"]
    for name, engines in results.items():
        for engine, result in engines.items():
            verdict = _verdict(name, engines) if engine == "heedful" else ("", "")
            score = f"{ROWS[name].corpus.metric} {result.score:.4g}"
            cells = [name, _TITLES[engine], f"{result.seconds:.0f} s", score, f"{result.peak_bytes / 1e9:.1f} GB"]
            lines.append(f"| {' | '.join([*cells, *verdict])} |")
    return "\n".join(lines) + "\n"


def _verdict(name: str, engines: dict[str, Result]) -> tuple[str, str]:
    row, ours = ROWS[name], engines["heedful"]
    target = row.target or engines["trainer"].score
    good = ours.score <= target if row.corpus.metric == "bits_per_byte" else ours.score >= target
    seconds = row.budget(engines["trainer"].seconds if "trainer" in engines else None)
    checks = {"score": good, "time": round(ours.seconds) <= round(seconds), "memory": ours.peak_bytes <= _MOST_BYTES}
    missed = [what for what, met in checks.items() if not met]
    return f"{target:.4g} in {seconds:.0f} s", f"no: {', '.join(missed)}" if missed else "yes"
