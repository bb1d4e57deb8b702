"""Whether the roles are alive and ready, and what is wrong with the service as a whole."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel

from stream.roles.pulse import Pulse
from stream.roles.status import Status
from stream.roles.watch import Sight

# A refresh is due when an interval closes or every --every. This much longer is a fault.
_OVERDUE = 600


class Verdict(BaseModel):
    ok: bool
    reasons: list[str]

    @property
    def status_code(self) -> int:
        return 200 if self.ok else 503

    def withheld(self) -> "Verdict":
        """For a caller without the token: the reasons name servers."""
        return Verdict(ok=self.ok, reasons=[])


class Problem(BaseModel):
    level: Literal["error", "warning"]
    message: str


def liveness(pulses: Sequence[Pulse]) -> Verdict:
    """Asks no server, since a restart does not help against an outage."""
    stuck = [f"{p.role} has been stuck for {p.silence:,.0f} s." for p in pulses if p.stuck]
    return Verdict(ok=not stuck, reasons=stuck)


def readiness(sight: Sight) -> Verdict:
    """`serve` alone has no pulse, and needs only Redis."""
    needed = ("redis", "kafka") if sight.pulses else ("redis",)
    faults = [sight.faults[server] for server in needed if server in sight.faults]
    waits = [f"{p.role} waits for {p.waiting_for}" for p in sight.pulses if p.waiting_for]
    reasons = [*liveness(sight.pulses).reasons, *(faults or waits)]
    return Verdict(ok=not reasons, reasons=reasons)


def problems(sight: Sight, every: float) -> list[Problem]:
    """For the dashboard, errors first."""
    errors = list(dict.fromkeys([*sight.faults.values(), *readiness(sight).reasons]))
    warnings = []
    if status := sight.status:
        if not status.leader:
            errors.append("No copy of refresh is leading, so no lists are published.")
        warnings = list(_warnings(status, every))
    return [Problem(level="error", message=message) for message in errors] + [
        Problem(level="warning", message=message) for message in warnings
    ]


def _warnings(status: Status, every: float) -> Iterator[str]:
    if status.held_back and status.lag is not None:
        behind = f" ({status.lag:,} offsets)" if status.lag else ""
        yield f"A refresh is due, and waits for {status.held_back}{behind}."
    if (age := status.lists_age_seconds or 0) > every + _OVERDUE:
        yield f"The lists were last brought up to date {age / 60:,.0f} minutes ago."
    if status.missed:
        yield f"{status.missed:,} offsets left Kafka's retention before they were read."
    if status.records["dead_lettered"] > status.records["counted"]:
        yield "More records have been dead-lettered than counted."
