"""Controls as they are kept: by digest, and with a rule for which of several wins."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from stream.events.batch import DecodedControl
from stream.events.digests import item_digest, mention_digest, user_digest


class Marker(NamedTuple):
    """What remains of a control once the name is gone."""

    action: Literal["forget", "hide", "show"]
    target: int
    time: float

    @property
    def subject(self) -> tuple[int, bool]:
        """Markers with the same subject compete. A `show` never undoes a `forget`."""
        return self.target, self.action == "forget"

    @property
    def rank(self) -> tuple[float, bool]:
        """The latest time wins, and at equal times hiding does."""
        return self.time, self.action == "hide"


def target(control: DecodedControl) -> int:
    """The digest of the user or item that a control record is about."""
    return user_digest(control.user) if control.user else item_digest(control.item or "")


def markers_of(controls: Iterable[DecodedControl]) -> Iterator[Marker]:
    """A control about a user is also about `mention:USER`."""
    for control in controls:
        yield Marker(control.action, target(control), control.time)
        if control.user:
            yield Marker(control.action, mention_digest(control.user), control.time)


def forgets(erased: Mapping[int, int], seconds: int) -> list[Marker]:
    """For targets of which only the last interval erased is known. Each is dated at its end."""
    return [Marker("forget", one, (last + 1) * seconds - 1e-3) for one, last in erased.items()]


def winners(markers: Iterable[Marker]) -> list[Marker]:
    """One marker for each subject, whatever their order."""
    return list({one.subject: one for one in sorted(markers, key=lambda one: one.rank)}.values())
