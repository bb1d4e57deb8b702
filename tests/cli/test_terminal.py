import json
import os
import pty
import sys

import pytest

from stream.cli.terminal import write_json

MESSAGE = {"user": "Zoë\x9b2J\u202e\x7f\U000e0041"}


@pytest.mark.parametrize("terminal", [True, False])
def test_json_is_escaped_for_a_terminal_and_unchanged_for_a_pipe(monkeypatch, terminal):
    line = json.dumps(MESSAGE, ensure_ascii=False).encode()
    reading, writing = pty.openpty() if terminal else os.pipe()
    with os.fdopen(writing, "w") as stdout, os.fdopen(reading, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stdout", stdout)
        write_json([line])
        shown = screen.read(1000).strip()
    assert json.loads(shown) == MESSAGE
    escaped = rb'2J\u202e\u007f\udb40\udc41"}'
    assert shown == ('{"user": "Zoë\\u009b'.encode() + escaped if terminal else line)
