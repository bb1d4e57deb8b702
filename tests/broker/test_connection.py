from contextlib import closing

import pytest

from stream.broker.writer import Writer
from stream.errors import UnavailableError
from stream.local.kafka import KafkaServer


def test_broker_is_never_asked_to_make_a_topic_with_its_own_defaults(make_service, tmp_path):
    with KafkaServer(tmp_path, {"auto.create.topics.enable": "true"}) as kafka:
        service = make_service(kafka=kafka.address)
        writer = Writer(service.settings, max_block_ms=2000)
        with closing(writer), pytest.raises(UnavailableError):
            writer.write("missing", [(b"key", b"value", ())])
        assert service.topics.find("missing") is None
        service.close()
