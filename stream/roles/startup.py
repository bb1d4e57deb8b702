"""What is checked once before a role starts, so that a mistake ends the command at once."""

import logging
from contextlib import closing

from stream.broker.topics import Topics, service_topics, wanted_configs
from stream.settings import Settings
from stream.settings.values import spell_duration
from stream.store.connection import Store
from stream.store.format import open_store
from stream.store.lease import read_progress

log = logging.getLogger(__name__)


def prepare(settings: Settings) -> None:
    """Reach both servers, check the store, and create the topics that are missing."""
    with closing(Store(settings)) as store:
        open_store(store)
        kept = read_progress(store).kept
    faults = []
    if settings.intervals < kept:
        faults.append(
            f"--intervals was {kept} and is now {settings.intervals}. "
            "The older counts are kept for a week, in case that is a mistake."
        )
    with closing(Topics(settings)) as topics:
        topics.create_missing(service_topics(settings))
        for name in (*service_topics(settings), *settings.input_topics):
            topics.describe(name)
            faults += unsafe_configs(settings, name, topics.configs(name))
    if faults:
        log.warning("%s", " ".join(faults))


def unsafe_configs(settings: Settings, topic: str, configs: dict[str, str]) -> list[str]:
    """How a topic that someone else created could lose data. Unknown configs are no fault."""
    faults = []
    policy = configs.get("cleanup.policy")
    if topic in (settings.lists, settings.recommendations) and policy not in (None, "compact"):
        faults.append(f"{topic} has cleanup.policy={policy}, so lists expire. Set it to compact.")
    if topic in settings.inputs:
        window, kept = settings.interval * settings.intervals, int(configs.get("retention.ms", -1))
        if 0 <= kept < window * 1000:
            faults.append(
                f"{topic} keeps {spell_duration(kept / 1000)}, less than the window of "
                f"{spell_duration(window)}, so Redis could not be rebuilt from it. "
                f"Set retention.ms to {wanted_configs(settings)[settings.events]['retention.ms']}."
            )
        if int(configs.get("retention.bytes", -1)) >= 0:
            faults.append(f"{topic} has a retention.bytes, which may cut into the window.")
        if "compact" in (policy or ""):
            faults.append(
                f"{topic} is compacted, which keeps only each user's last event. "
                "Set cleanup.policy to delete."
            )
    return faults
