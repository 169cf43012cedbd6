"""Where a server listens, whom it answers, and how much it takes on."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from heedful.errors import HeedfulError

LARGEST_BODY = 1 << 20  # bytes
BODY_SECONDS = 30
DRAIN_SECONDS = 25  # container platforms wait 30 before they kill


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000  # 0 for any that is free
    api_key: str | None = None
    allowed_hosts: Sequence[str] = ()  # names by which clients reach the server
    allowed_origins: Sequence[str] = ()  # other sites whose pages may call it
    queue: int = 256  # requests in progress, for each model
    languages: tuple[str, str] | None = None  # of translators that do not record theirs
    prefix: str | None = None  # before each sentence to translate
    glossary: Path | None = None

    def __post_init__(self) -> None:
        if not self.api_key and not is_loopback(self.host):
            raise HeedfulError(
                f"Other machines can reach {self.host!r}, so it needs an API key: HEEDFUL_API_KEY or --api-key."
            )
        if not 0 <= self.port <= 65535:
            raise HeedfulError(f"The port must be from 0 to 65535, not {self.port}.")
        if self.queue < 1:
            raise HeedfulError(f"The queue must hold at least 1 request, not {self.queue}.")
        for name in self.allowed_hosts:
            if not re.fullmatch(r"\*|[\w.-]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*", name):
                raise HeedfulError(f"An allowed host is a name alone, such as models.example.org, not {name!r}.")
        for origin in self.allowed_origins:
            if not re.fullmatch(r"\*|null|[\w+.-]+://[^/*]+", origin):
                raise HeedfulError(
                    f"An allowed origin is a scheme and a host, such as https://example.org, not {origin!r}."
                )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def public_name(name: str) -> str:
    """What clients call a model: its Hub name, or its folder's name without the path."""
    folder = Path(name).expanduser().absolute()
    return (folder.resolve() if folder.name == ".." else folder).name if folder.is_dir() else name
