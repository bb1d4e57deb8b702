import pytest

from tests.chaos import cluster, faults
from tests.chaos.harness import run_chaos
from tests.feeds import encoded, random_feed

pytestmark = pytest.mark.long

FEED = encoded(random_feed(size=12_000, days=150, users=1500, ids=True, links=500))


def test_nothing_is_lost_or_doubled_under_a_few_faults():
    assert run_chaos(FEED, faults=4, seed=1).total() == 4


def test_harness_fails_without_the_mark_check():
    with pytest.raises(AssertionError, match=r"differ from replay|do not add up"):
        run_chaos(FEED, faults=2, seed=1, only=[faults.freeze_ingest], checked=False)


def test_nothing_is_lost_on_a_cluster_through_a_failover_and_a_slot_migration():
    only = [cluster.fail_over, cluster.migrate_a_slot]
    struck = run_chaos(FEED, faults=2, seed=1, only=only, cluster=True)
    assert struck == {"fail_over": 1, "migrate_a_slot": 1}
