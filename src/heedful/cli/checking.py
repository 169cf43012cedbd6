"""The command that reports on data."""

from heedful.cli import options as o
from heedful.errors import HeedfulError


def check(
    task: o.Task,
    files: o.Files,
    *,
    valid: o.Valid = None,
    as_json: o.Json = False,
    languages: o.Languages = None,
    columns: o.Columns,
) -> None:
    """Read data as training would, and report on it.

    The exit status is 2 if a file has so many bad rows that training would refuse it.
    """
    from heedful.cli.report import show_report
    from heedful.data import report
    from heedful.data.annotated import json_line
    from heedful.data.examples import Columns
    from heedful.data.languages import language_pair

    found = report.check(task, files, Columns(**vars(columns)), valid, language_pair(languages))
    if as_json:
        print(json_line(found))
    else:
        show_report(found)
    if found.refusals:
        raise HeedfulError(found.refusals[0])
