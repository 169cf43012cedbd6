"""Which columns of a table hold a task's text, label, source and target."""

from dataclasses import dataclass

from heedful.data import names
from heedful.data.delimited import Row
from heedful.data.examples import Columns
from heedful.data.header import is_number
from heedful.data.table import Table
from heedful.errors import HeedfulError

ROLES = {
    "generate": ("text",),
    "tag": ("text", "label"),
    "classify": ("text", "label"),
    "translate": ("source", "target"),
}
_PROFILED_ROWS = 5000


@dataclass(frozen=True, slots=True)
class _Profile:
    """What a column's cells are like."""

    filled: int
    distinct: int
    length: float
    numeric: bool

    @property
    def repeats(self) -> bool:
        return self.distinct * 2 <= self.filled


def choose_columns(
    task: str, table: Table, rows: list[Row], columns: Columns, languages: tuple[str, str] | None
) -> list[int]:
    """A column for each of the task's roles: the user's choice, else by name, else by content."""
    roles = ROLES[task]
    chosen = {role: table.find(choice, role) for role in roles if (choice := getattr(columns, role)) is not None}
    if len(set(chosen.values())) < len(chosen):
        raise HeedfulError(f"{table.name}: --{roles[0]} and --{roles[1]} name the same column.")
    if table.header:
        _choose_by_name(table, table.header, roles, chosen, languages)
    if missing := [role for role in roles if role not in chosen]:
        step = len(rows) // _PROFILED_ROWS + 1
        free = {
            column: _profile(rows[::step], column)
            for column in range(table.width)
            if column not in chosen.values() and not (table.header and names.is_bookkeeping(table.header[column]))
        }
        found = _choose_by_content(missing, {column: profile for column, profile in free.items() if profile.filled})
        if found is None:
            raise _unclear(table, rows, missing, list(range(table.width)))
        chosen.update(zip(missing, found, strict=True))
    return [chosen[role] for role in roles]


def _choose_by_name(
    table: Table, header: list[str], roles: tuple[str, ...], chosen: dict[str, int], languages: tuple[str, str] | None
) -> None:
    by_language = {}
    if "source" in roles:
        spoken = [names.header_language(title) for title in header]
        # `ID` and `No` are far more often row numbers than Indonesian and Norwegian.
        found = [
            at for at, code in enumerate(spoken) if code and (len(header) == 2 or not names.is_bookkeeping(header[at]))
        ]
        if languages and all(spoken.count(language) == 1 for language in languages):
            by_language = {role: spoken.index(language) for role, language in zip(roles, languages, strict=True)}
        elif len(found) == 2:
            by_language = dict(zip(roles, found, strict=True))
    if by_language and not chosen:  # beside two languages, a column called `source` says where the row came from
        chosen.update(by_language)
    for role in roles:
        if role in chosen:
            continue
        candidates = names.best_named(["" if at in chosen.values() else title for at, title in enumerate(header)], role)
        if len(candidates) > 1:
            raise _unclear(table, [], [role], candidates)
        if candidates:
            chosen[role] = candidates[0]


def _profile(rows: list[Row], column: int) -> _Profile:
    values = [value for _, cells in rows if column < len(cells) and (value := cells[column].strip())]
    distinct = set(values)
    length = sum(map(len, values)) / max(len(values), 1)
    return _Profile(len(values), len(distinct), length, all(map(is_number, distinct)))


def _choose_by_content(roles: list[str], free: dict[int, _Profile]) -> list[int] | None:
    # Row numbers and columns that never vary are set aside, while enough others remain.
    for useless in (lambda p: p.numeric and p.distinct == p.filled, lambda p: p.distinct == 1):
        kept = {column: profile for column, profile in free.items() if not useless(profile)}
        free = kept if len(kept) >= len(roles) else free
    prose = [column for column, profile in free.items() if not profile.numeric]
    if "label" not in roles:
        if len(prose) > len(roles):
            prose = [column for column in prose if not free[column].repeats]
        return prose if len(prose) == len(roles) else None
    # A column in which nearly every cell is new is not a label, unless there are too few rows to tell.
    labels = [column for column, p in free.items() if p.filled < 20 or p.distinct <= 0.8 * p.filled]
    if roles == ["label"]:
        labels = labels if len(labels) == 1 else [column for column in labels if free[column].repeats]
        return labels if len(labels) == 1 else None
    pairs = [
        [text, label]
        for text in prose
        for label in labels
        if text != label and _more_like_text(free[text], free[label])
    ]
    return pairs[0] if len(pairs) == 1 else None


def _more_like_text(one: _Profile, other: _Profile) -> bool:
    if other.numeric:
        return True
    if one.distinct / one.filled != other.distinct / other.filled:
        return one.distinct / one.filled > other.distinct / other.filled
    return one.length >= 1.5 * other.length


def _unclear(table: Table, rows: list[Row], roles: list[str], candidates: list[int]) -> HeedfulError:
    first = next((cells for _, cells in rows if len(cells) >= table.width), None)
    listed = ", ".join(
        table.describe(column) + (f" (such as {first[column][:30]!r})" if first and not table.header else "")
        for column in candidates[:30]
    )
    wanted = " and the ".join(roles)
    if table.width < 2 and roles != ["text"]:
        return HeedfulError(
            f"{table.name} has only one column, {listed}, so it lacks the {roles[-1]}. "
            "Separate columns with tabs, commas or semicolons"
            + (", or name two parallel files like train.en and train.hi." if "target" in roles else ".")
        )
    flags = " and ".join(f"--{role} COL" for role in roles)
    return HeedfulError(f"{table.name}: cannot tell the {wanted} among columns {listed}. Choose with {flags}.")
