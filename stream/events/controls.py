"""Controls as they are kept: by digest, and with a rule for which of several wins."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from stream.events.batch import DecodedControl
from stream.events.digests import item_digest, mention_digest, user_digest
from stream.events.text import normalise

_TWIN = 0x9E3779B97F4A7C15  # any number but 0, and stored with the digests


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


def twin(digest: int) -> int:
    """The digest under which a platform hides a user, or from that one, the user's own.

    Hiding either keeps the user out of lists, and showing one leaves the other hidden.
    """
    return digest ^ _TWIN


def markers_of(controls: Iterable[DecodedControl]) -> Iterator[Marker]:
    """A control about a user is also about `mention:USER`."""
    for control in controls:
        match control.action:
            case "suspend" | "resume":
                marker = Marker("hide" if control.action == "suspend" else "show", 0, control.time)
                yield marker._replace(target=twin(target(control)))
                # Platforms send many, and their ids are spelt as mentions are, which needs no more.
                if control.user and control.user != normalise(control.user):
                    yield marker._replace(target=twin(mention_digest(control.user)))
            case action:
                yield Marker(action, target(control), control.time)
                if control.user:
                    yield Marker(action, mention_digest(control.user), control.time)


def forgets(erased: Mapping[int, int], seconds: int) -> list[Marker]:
    """For targets of which only the last interval erased is known. Each is dated at its end."""
    return [Marker("forget", one, (last + 1) * seconds - 1e-3) for one, last in erased.items()]


def winners(markers: Iterable[Marker]) -> list[Marker]:
    """One marker for each subject, whatever their order."""
    return list({one.subject: one for one in sorted(markers, key=lambda one: one.rank)}.values())
