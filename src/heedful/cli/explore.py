"""`heedful explore`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from typer import Argument, Option

from heedful.cli import options as o
from heedful.cli.starting import import_api, load_float
from heedful.errors import HeedfulError


def explore(
    model: o.ModelName,
    text: Annotated[str | None, Argument(metavar="TEXT", help="The text to look at first.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save a page (.html) or a figure (.svg), and exit.")
    ] = None,
    port: Annotated[
        int, Option(metavar="N", help="Where to serve the page.  [default: any free port]", show_default=False)
    ] = 0,
    reference: Annotated[
        str | None, Option(metavar="TEXT", help="Feed this output in place of the model's own.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(metavar="N", help="The most tokens to write.  [default: 8 to generate]")
    ] = None,
    prefix: o.Prefix = None,
    chat: o.Chat = False,
    attention: Annotated[
        Literal["encoder", "decoder", "cross", "base"] | None, Option(help="Which attention a figure shows.")
    ] = None,
    layer: Annotated[int | None, Option(metavar="N", help="A figure's layer, from 0.")] = None,
    head: Annotated[int | None, Option(metavar="N", help="A figure's head, from 0.  [default: the mean]")] = None,
    threads: o.Threads = None,
    revision: o.Revision = None,
) -> None:
    """See attention, follow a token through the model, and switch heads off."""
    figure = _given(layer=layer, head=head)
    if attention:
        figure |= {"kind": "cross"} if attention == "cross" else {"stack": attention}
    if output is None and figure:
        raise HeedfulError("--attention, --layer and --head choose what a figure shows, so they need -o FILE.svg.")
    if text is None and (output is not None or reference is not None):
        raise HeedfulError(f"{'-o' if output else '--reference'} needs a text: heedful explore MODEL TEXT")
    import_api()
    from heedful.explore.page import GENERATED_TOKENS
    from heedful.explore.tracing import is_figure

    is_page = output is not None and not is_figure(output, figure)  # a wrong name is refused before the model is read
    loaded = load_float(model, threads, revision)
    options = _given(output=reference, max_tokens=max_tokens, prefix=prefix, chat=chat or None)
    if output is not None and text is not None:
        if loaded.task == "generate":
            options.setdefault("max_tokens", GENERATED_TOKENS)
        trace = loaded.trace(text, **options)
        if is_page:
            print("Running the model without each head and each word, for the page's rankings.", file=sys.stderr)
        trace.save(output, **figure)
        print(f"Saved {output}.", file=sys.stderr)
        return

    from heedful.server.running import Server
    from heedful.server.settings import Settings, public_name

    server = Server({public_name(loaded.name): loaded}, Settings(port=port))
    opening = _given(text=text) | options
    fragment = f"#{quote(json.dumps(opening, ensure_ascii=False))}" if opening else ""
    print(f"{server.url}/explore{fragment}", flush=True)
    print("Open that address in a browser. Ctrl+C stops the explorer.", file=sys.stderr)
    server.run()


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
