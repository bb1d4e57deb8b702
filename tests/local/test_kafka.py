from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from stream.errors import StreamError
from stream.local.kafka import KafkaServer

LOGIN = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="secret";'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    properties = {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.login.plain.sasl.jaas.config": LOGIN,
        "broker.session.timeout.ms": "2000",
    }
    folder = tmp_path_factory.mktemp("kafka")
    with KafkaServer(folder, properties, listeners={"LOGIN": "SASL_PLAINTEXT"}) as server:
        yield server


def create_topic(address, topic, **options):
    with closing(KafkaAdminClient(bootstrap_servers=address, **options)) as admin:
        layout = {"num_partitions": 1, "replication_factor": 1}
        admin.create_topics({topic: layout}, wait_for_metadata=True)
        return admin.list_topics()


def send(server, topic, value, **options):
    with closing(KafkaProducer(bootstrap_servers=server.address, **options)) as producer:
        producer.send(topic, value).get(timeout=30)


def first_value(server, topic):
    with closing(
        KafkaConsumer(bootstrap_servers=server.address, consumer_timeout_ms=30_000)
    ) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        consumer.seek_to_beginning()
        return next(consumer).value


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_broker_has_the_jars_for_every_compression(server, codec):
    create_topic(server.address, codec)
    send(server, codec, b"signal" * 1000, compression_type=codec)
    assert first_value(server, codec) == b"signal" * 1000


def test_added_listener_takes_a_login(server):
    topics = create_topic(
        server.addresses["LOGIN"],
        "private",
        security_protocol="SASL_PLAINTEXT",
        sasl_mechanism="PLAIN",
        sasl_plain_username="ann",
        sasl_plain_password="secret",
    )
    assert "private" in topics


@pytest.mark.parametrize(("end", "clean"), [("stop", True), ("kill", False)])
def test_restart_keeps_address_and_data(server, end, clean):
    create_topic(server.address, end)
    send(server, end, b"kept")
    getattr(server, end)()
    assert (server.directory / "data/.kafka_cleanshutdown").exists() == clean
    server.start()
    assert first_value(server, end) == b"kept"


def test_bad_property_is_named(tmp_path):
    with pytest.raises(StreamError, match=r"(?s)Kafka did not start.*num\.partitions.*--kafka"):
        KafkaServer(tmp_path, {"num.partitions": "many"}).start()
