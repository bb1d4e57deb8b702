"""Asking a group's coordinator whether it would take a session time-out, without joining."""

from typing import Any

from kafka import errors
from kafka.protocol.consumer import JoinGroupRequest


def allows_session(admin: Any, group: str, milliseconds: int) -> bool:
    """Unlike reading the broker's configuration, this needs only READ on the group."""
    # The time-out is checked first, and then a member that it never heard of is turned away.
    request = JoinGroupRequest(
        group_id=group,
        session_timeout_ms=milliseconds,
        rebalance_timeout_ms=milliseconds,
        member_id="signal-stream-check",
        group_instance_id=None,
        protocol_type="consumer",
        protocols=[("range", b"")],
        max_version=7,
    )

    async def ask() -> Any:
        coordinator = await admin._find_coordinator_id(group)
        return await admin._manager.send(request, node_id=coordinator)

    return (
        errors.for_code(admin._manager.run(ask).error_code) is not errors.InvalidSessionTimeoutError
    )
