"""Which columns of a table hold a task's text, label, source and target."""

from collections.abc import Callable
from dataclasses import dataclass

from heedful.data import names
from heedful.data.cells import Row, column_values, is_number
from heedful.data.examples import Columns
from heedful.data.languages import Languages
from heedful.data.table import Table
from heedful.errors import HeedfulError

ROLES = {
    "generate": ("text",),
    "tag": ("text", "label"),
    "classify": ("text", "label"),
    "translate": ("source", "target"),
}
_ANSWERS = {"completion", "response", "output", "answer"}
_MOSTLY = 0.97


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


@dataclass(frozen=True, slots=True)
class Choice:
    """The text or source, and the label or target. Several `answers` are labels, each with a yes or no on every row."""

    given: int
    answers: list[int]


def choose_columns(
    task: str, table: Table, head: list[Row], spread: Callable[[], list[Row]], columns: Columns, languages: Languages
) -> Choice:
    """The user's choice, else by name, else by content: that of rows `spread` over the table, which may be sorted."""
    roles = ROLES[task]
    flags = table.find_all(columns.label) if columns.label is not None else []
    chosen = {
        role: flags[0] if role == "label" else table.find(choice, role)
        for role in roles
        if (choice := getattr(columns, role)) is not None
    }
    if len(set(chosen.values())) < len(chosen) or chosen.get("text") in flags:
        raise HeedfulError(f"{table.name}: --{roles[0]} and --{roles[1]} name the same column.")
    if "label" in roles and not flags and table.header and (flags := _flag_columns(table.header, head)):
        chosen["label"] = flags[0]
    if task == "generate" and not chosen and table.width > 1:
        titles = list(map(names.plain_name, table.header or []))
        if "text" not in titles and not _ANSWERS.isdisjoint(titles):
            raise HeedfulError(
                f"{table.name} has prompts and answers, in columns {table.describe_all()}. "
                "Join them in a column named text, choose one with --text COL, or train them as pairs with translate."
            )
    if table.header:
        unflagged = ["" if column in flags else title for column, title in enumerate(table.header)]
        _choose_by_name(table, unflagged, roles, chosen, languages)
    if missing := [role for role in roles if role not in chosen]:
        rows = spread() if table.width > len(roles) else head
        free = {
            column: _profile(rows, column)
            for column in range(table.width)
            if column not in (*chosen.values(), *flags)
            and not (table.header and names.is_bookkeeping(table.header[column]))
        }
        found = _choose_by_content(missing, {column: profile for column, profile in free.items() if profile.filled})
        if found is None:
            raise _unclear(table, rows, missing, list(range(table.width)))
        chosen.update(zip(missing, found, strict=True))
    return Choice(chosen[roles[0]], flags or [chosen[roles[-1]]])


def _flag_columns(header: list[str], rows: list[Row]) -> list[int]:
    """Two or more columns of yes and no, if no other column could be the label."""
    values = {
        column: [cell.casefold() for cell in column_values(rows, column)]
        for column, title in enumerate(header)
        if title.strip() and not names.is_bookkeeping(title)
    }
    flags = [at for at, found in values.items() if sum(map(names.FLAGS.__contains__, found)) > _MOSTLY * len(found)]
    named = names.best_named(header, "label")
    if len(flags) < 2 or not set(named) <= set(flags) or (len(named) == 1 and names.is_usual(header[named[0]])):
        return []
    others = [column for column in values if column not in flags and column not in names.best_named(header, "text")]
    rivals = [column for column in others if (found := _profile(rows, column)).distinct > 1 and found.repeats]
    return [] if rivals else flags


def _choose_by_name(
    table: Table, header: list[str], roles: tuple[str, ...], chosen: dict[str, int], languages: Languages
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
    values = column_values(rows, column)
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
    flags += ", or several columns of 0 and 1 with --label A,B" if roles[-1] == "label" and table.width > 2 else ""
    return HeedfulError(f"{table.name}: cannot tell the {wanted} among columns {listed}. Choose with {flags}.")
