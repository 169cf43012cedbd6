"""A conversation as the text that a chat model was trained on."""

import json
import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.sandbox import ImmutableSandboxedEnvironment

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError


def encode_chat(checkpoint: Checkpoint, messages: Sequence[Mapping[str, str]]) -> list[int]:
    """Only the template writes special tokens, so no message can end its turn and begin another's."""
    tokenizer, mark = checkpoint.tokenizer, secrets.token_hex(16)
    spellings = [added.content for added in tokenizer.backend.get_added_tokens_decoder().values() if added.special]

    def broken(value: Any) -> Any:
        """With a mark inside each spelling, however deep. The two sides of a mark are encoded apart."""
        if isinstance(value, Mapping):
            return {key: broken(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [*map(broken, value)]
        for spelling in spellings if isinstance(value, str) else ():
            value = value.replace(spelling, spelling[0] + mark + spelling[1:])
        return value

    if not all(isinstance(message, Mapping) for message in messages):
        raise HeedfulError("every message of a chat must be a dict with a role and its content")
    rendered = render_chat(checkpoint, [*map(broken, messages)])
    return [token for part in tokenizer.encode(rendered.split(mark), special=True) for token in part]


def render_chat(checkpoint: Checkpoint, messages: Sequence[Mapping[str, str]]) -> str:
    """The messages, each a `role` and its `content`, followed by the opening of the model's answer."""
    if not checkpoint.chat_template:
        raise HeedfulError("this model has no chat template; without the chat option it continues the text as given")
    special_tokens = checkpoint.origin.get("special_tokens", {})
    try:
        return _compiled(checkpoint.chat_template).render(
            special_tokens, messages=messages, add_generation_prompt=True, tools=None, documents=None
        )
    except Exception as error:  # a template is a program from elsewhere, and may fail in any way
        raise HeedfulError(f"the model's chat template failed: {error}") from error


class _GenerationTag(Extension):
    """Some templates mark the model's own turns for training. The mark prints nothing."""

    tags = {"generation"}  # noqa: RUF012 (as Jinja declares it)

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


@lru_cache(8)
def _compiled(template: str) -> jinja2.Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
    )
    sandbox.filters["tojson"] = _plain_json
    sandbox.globals.update(raise_exception=_refuse, strftime_now=lambda pattern: datetime.now().strftime(pattern))
    return sandbox.from_string(template)


def _plain_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
