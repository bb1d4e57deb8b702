"""Making a consumer's poll wait for a rebalance to end."""

from typing import Any

from stream.errors import UnavailableError

_PATIENCE = 120


def finish_joins(consumer: Any) -> None:
    """kafka-python 3.0.13 throws away an assignment that arrives between two polls.

    It then joins again, which may miss again, or waits for ever with its heartbeat turned off.
    """
    coordinator = consumer._coordinator
    join = coordinator.ensure_active_group

    def join_to_the_end(timeout_ms: float | None = None) -> bool:
        if not join(timeout_ms=_PATIENCE * 1000):
            raise UnavailableError(
                f"The group {coordinator.group_id} did not settle in {_PATIENCE} s."
            )
        return True

    coordinator.ensure_active_group = join_to_the_end
