from stream.timeline.expiry import Totals


def reported(*batches):
    """What is reported as too old after each batch of (counted, expired) events."""
    totals = usual = Totals()
    for counted, expired in batches:
        totals = Totals(totals.counted + counted, totals.expired + expired)
        usual = totals.usual(usual)
        yield totals.too_old(usual)


def test_old_file_is_reported_however_much_was_counted_before_it():
    assert list(reported((10**9, 0), (0, 3), (0, 0), (0, 500))) == [0, 3, 3, 503]


def test_report_ends_once_newer_events_outweigh_the_old_ones():
    assert list(reported((0, 100), (999, 0), (1, 0), (0, 0))) == [100, 100, 0, 0]


def test_stragglers_of_a_live_feed_are_never_reported():
    assert set(reported(*[(4, 1), (4, 0), (4, 0), (4, 0)] * 50)) == {0}


def test_totals_that_redis_rolled_back_are_no_report():
    assert Totals(5, 1).too_old(Totals(5, 9)) == 0
    assert Totals(5, 9).usual(Totals(80, 9)) == Totals(5, 9)
