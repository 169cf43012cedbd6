"""The `serve` command."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from heedful.cli import options as o
from heedful.cli.starting import load
from heedful.errors import HeedfulError
from heedful.server.settings import Settings, public_name

if TYPE_CHECKING:
    from heedful.api.model import Model

_ROUTES = {"generate": "/v1/completions", "translate": "/translate", "classify": "/models/{}", "tag": "/models/{}"}


def serve(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help="Folders or Hub names. NAME=MODEL sets the name that clients use.")
    ],
    *,
    host: Annotated[str, Option(metavar="H", help="Any but a loopback address needs an API key.")] = Settings.host,
    port: Annotated[int, Option(metavar="N", help="0 picks a free one.")] = Settings.port,
    api_key: Annotated[
        str | None, Option(metavar="KEY", envvar="HEEDFUL_API_KEY", help="Clients must give this key.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also answer to this host name; may be repeated.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="Let this site's pages call the server; may be repeated.")
    ] = None,
    queue: Annotated[
        int, Option(metavar="N", help="Requests in progress for each model; more get 429.")
    ] = Settings.queue,
    languages: Annotated[
        str | None, Option(metavar="en,hi", help="The languages of a translator that does not record them.")
    ] = None,
    prefix: o.Prefix = None,
    glossary: o.Glossary = None,
    loading: o.Loading,
) -> None:
    """Serve models to OpenAI, LibreTranslate and Hugging Face clients."""
    from heedful.data.languages import language_pair

    origins = [origin.rstrip("/") for origin in allow_origin or ()]
    settings = Settings(
        host, port, api_key, allow_host or (), origins, queue, language_pair(languages), prefix, glossary
    )
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # its threads would compete with the kernels'
    loaded = {name: load(where, None, loading) for name, where in _named(models).items()}

    from heedful.server.running import Server

    server = Server(loaded, settings)
    for name, model in loaded.items():
        _warm_up(model)
        route = _ROUTES.get(model.task or "", "/explore").format(name)
        print(f"{name} ({model.task or 'encoder'}): {server.url}{route}", file=sys.stderr)
        if model.task == "translate" and not (model.languages or languages):
            print("  It does not record its languages, so it takes any. Name them with --languages.", file=sys.stderr)
    gc.freeze()
    sys.setswitchinterval(0.0005)  # a step takes the GIL many times, and would wait 5 ms for each behind a long text
    print(f"Serving on {server.url} (the explorer; the API is described at /docs). Ctrl-C stops.", flush=True)
    server.run()


def _named(arguments: list[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for argument in arguments:
        name, _, where = argument.partition("=")
        if not (name and where) or Path(argument).is_dir():
            name, where = public_name(argument), argument
        if name in named:
            raise HeedfulError(f"Two models would be called {name!r}. Name one, as in other={where}.")
        named[name] = where
    return named


def _warm_up(model: "Model") -> None:
    """Compile the kernels now, so that the first client does not wait for that."""
    if model.task:
        options = {"max_tokens": 4} if model.task in ("generate", "translate") else {}
        getattr(model, model.task)(["Ready.", "The server will be ready for its first client in a moment."], **options)
