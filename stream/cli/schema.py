"""`schema`: the JSON Schema of each topic."""

import json
from typing import Annotated

import typer

from stream.broker.schemas import TOPICS, json_schema
from stream.errors import StreamError


def schema(
    topic: Annotated[str | None, typer.Argument(help=f"One of {', '.join(TOPICS)}.")] = None,
) -> None:
    """With no topic, one object that has them all."""
    if topic is None:
        print(json.dumps({name: json_schema(name) for name in TOPICS}, indent=2))
    elif (name := topic.rpartition(".")[2]) in TOPICS:
        print(json.dumps(json_schema(name), indent=2))
    else:
        raise StreamError(f"There is no topic {topic}. Choose one of {', '.join(TOPICS)}.")
