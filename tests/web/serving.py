"""A command that listens on a free port, and asking it."""

import json
import os
import shutil
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import pytest

from tests.service import eventually

TOKEN = "a-token-for-the-tests"


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Any

    @property
    def json(self):
        return json.loads(self.body)


class Listening:
    def __init__(self, service, log, *arguments, token=None):
        self.service, self.log, self.token = service, log, token
        env = service.env | ({"STREAM_TOKEN": token} if token else {})
        with log.open("wb") as file:
            self.process = service.spawn(*arguments, env=env, stderr=file)
        self.url = eventually(self._logged_url).replace("0.0.0.0", "127.0.0.1")

    def _logged_url(self):
        lines = self.log.read_text().split("\n")[:-1]
        assert self.process.poll() is None, lines
        return next((json.loads(line)["url"] for line in lines if '"url"' in line), None)

    def get(self, path, method="GET", **headers):
        usual = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as http:
            http.request(method, path, headers=usual | headers)
            reply = http.getresponse()
            return Reply(reply.status, reply.read(), reply.headers)

    def catch_up(self):
        """Wait until live answers take in all that was sent."""
        self.service.drain()
        counted_at = datetime.now(UTC)

        def is_current():
            as_of = self.get("/api/trending").json.get("as_of")
            return as_of and datetime.fromisoformat(as_of) > counted_at

        eventually(is_current)

    def user(self, user, route):
        return self.get(f"/api/users/{quote(user, safe='')}/{route}")


def installed(program, package):
    """A program that only the system's package manager has."""
    if path := shutil.which(program):
        return path
    reason = f"{program} is not installed (on Debian: apt-get install {package})"
    return pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)


def card(page, title):
    return page.locator("section.card", has=page.get_by_role("heading", name=title, exact=True))
