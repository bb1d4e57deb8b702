from tests.feeds import at
from tests.web.serving import Listening


def test_forgotten_users_refused_record_is_not_shown(service, tmp_path):
    forget = {"control": "forget", "user": "ann", "time": at(1)}
    service.start("ingest").send([b'{"user": "ann", "time": ', b'{"user": "bob", "time": ', forget])
    service.drain()
    letters = Listening(service, tmp_path / "log", "serve").get("/api/dead-letters").json["letters"]
    assert sorted(letter["value_start"] for letter in letters) == ["", '{"user": "bob", "time": ']
