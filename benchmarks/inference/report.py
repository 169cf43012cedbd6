"""The figures of a run, as Markdown."""

from statistics import median
from typing import Any

from .environments import TITLES
from .rounds import CONTENDER
from .workloads import WORDS

Record = dict[str, Any]
HELP_SECONDS, FIRST_RUN_SECONDS, WARM_SHARE = 0.3, 30, 0.5


def markdown(figures: Record) -> str:
    machine, works = figures["machine"], list(figures["works"].values())
    parts = [
        f"{machine['cpu']}, {machine['threads']} threads: {machine['bytes_per_second'] / 1e9:.0f} GB/s and "
        f"{machine['int8_operations_per_second'] / 1e9:,.0f} int8 GOP/s measured. Speeds are medians of the rounds. "
        f"A peer below {CONTENDER:.0%} of the fastest peer's speed takes one round only."
    ]
    if ours := [work for work in works if "heedful" in work["engines"]]:
        columns = ("Work", "Heedful", "Fastest peer", "Ratio", "Target", "Share of the limit")
        parts.append(_table("Speed", columns, [_summary(work) for work in ours]))
    if works:
        columns = ("Work", "Engine", "Speed", "Rounds", "Quality", "Peak MB", "Above idle, MB")
        parts.append(_table("Every engine", columns, [row for work in works for row in _details(work)]))
    if "startup" in figures:
        parts.append(_table("Start-up", ("Command", "Seconds", "Target"), _startup(figures["startup"])))
    return "\n\n".join(parts) + "\n"


def _summary(work: Record) -> list[str]:
    speeds = {engine: own["speed"] for engine, own in work["engines"].items()}
    ours, target = speeds.pop("heedful"), work["target"]
    row = [work["title"], f"{_number(ours)} {work['unit']}"]
    if work["unit"] == WORDS:
        return [*row, "", "", _verdict(f"{target:,}", ours >= target), ""]
    limit = max(work["shares"], key=work["shares"].get)
    share = f"{work['shares'][limit]:.0%} of {limit}"
    if not speeds:
        return [*row, "", "", f"{target}×", share]
    peer = max(speeds, key=speeds.get)
    ratio = ours / speeds[peer]
    fastest = f"{TITLES[peer]} {_number(speeds[peer])}"
    return [*row, fastest, f"{ratio:.2f}×", _verdict(f"{target}×", ratio >= target), share]


def _details(work: Record) -> list[list[str]]:
    rows = []
    for engine, own in sorted(work["engines"].items(), key=lambda item: -item[1]["speed"]):
        above = own["peak_bytes"] - own["idle_bytes"]
        memory = f"{above / 1e6:,.0f}"
        if engine == "heedful" and (allowed := work.get("allowed_bytes")):
            memory += f" (target {_verdict(f'{allowed / 1e6:,.0f}', above <= allowed)})"
        rounds = " / ".join(_number(one["speed"]) for one in own["rounds"])
        peak = f"{own['peak_bytes'] / 1e6:,.0f}"
        rows.append(["", TITLES[engine], _number(own["speed"]), rounds, _scores(own["quality"]), peak, memory])
    if "float32" in work:
        rows.append(["", "float32 reference", "", "", _scores(work["float32"]), "", ""])
    rows[0][0] = f"{work['title']} ({work['unit']})"
    return rows


def _startup(times: dict[str, list[float]]) -> list[list[str]]:
    seconds = {name: median(rounds) for name, rounds in times.items()}
    targets = {
        "help": ("`heedful --help`", HELP_SECONDS),
        "first": ("`heedful classify`, first run", FIRST_RUN_SECONDS),
        "warm": ("`heedful classify`, warm", WARM_SHARE * seconds["transformers"]),
    }
    rows = [
        [title, f"{seconds[name]:.2f}", _verdict(f"{target:.3g}", seconds[name] <= target)]
        for name, (title, target) in targets.items()
    ]
    return [*rows, ["The same with Transformers", f"{seconds['transformers']:.2f}", ""]]


def _scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {score:.1f}" for name, score in scores.items())


def _number(speed: float) -> str:
    return f"{speed:,.0f}" if speed >= 100 else f"{speed:.1f}"


def _verdict(target: str, met: bool) -> str:
    return f"{target}, {'met' if met else '**missed**'}"


def _table(title: str, columns: tuple[str, ...], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"## {title}", "", *lines])
