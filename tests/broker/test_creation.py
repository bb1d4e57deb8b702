from stream.broker.creation import falling_short


def test_topic_falls_short_only_in_the_direction_that_breaks_a_promise():
    wanted = dict.fromkeys(("max.message.bytes", "segment.ms"), "10")
    assert falling_short(wanted, dict.fromkeys(wanted, "11")) == {"segment.ms": "10"}
    assert falling_short(wanted, dict.fromkeys(wanted, "9")).keys() == wanted.keys() - {
        "segment.ms"
    }
    assert falling_short(wanted, wanted) == falling_short(wanted, {}) == {}
