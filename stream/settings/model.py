"""The one model of all settings, made of sections, and the names that follow from them."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from stream.settings.login import Login
from stream.settings.redis_url import address_of
from stream.settings.sections import (
    Enriching,
    Feeding,
    Model,
    Reading,
    Recommending,
    Servers,
    Serving,
    Storage,
    Timing,
)

if TYPE_CHECKING:
    from stream.pipeline.neighbours import SimilarityConfig

SECTIONS = (Servers, Model, Recommending, Reading, Timing, Storage, Serving, Enriching, Feeding)


class Settings(
    BaseSettings, Servers, Login, Model, Recommending, Reading, Timing, Storage, Serving, Enriching
):
    """A field `min_active` is the flag `--min-active` and the variable `STREAM_MIN_ACTIVE`."""

    model_config = SettingsConfigDict(
        env_prefix="STREAM_", extra="forbid", hide_input_in_errors=True
    )

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: Any, *_: Any, **__: Any
    ) -> tuple[Any]:
        """Only the arguments: `load_settings` reads the variables, and knows which to pass over."""
        return (init_settings,)

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        names = [*self.inputs, self.lists, self.recommendations, self.dead_letters, self.posts]
        names += self.controls, self.items, self.articles
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the topic {repeated[0]} is named for two purposes")
        return self

    @property
    def events(self) -> str:
        return self.events_topic or f"{self.name}.events"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.events, *self.input_topics

    @property
    def lists(self) -> str:
        return self.lists_topic or f"{self.name}.similar-users"

    @property
    def recommendations(self) -> str:
        return self.recommendations_topic or f"{self.name}.recommendations"

    @property
    def posts(self) -> str:
        return self.posts_topic or f"{self.name}.posts"

    @property
    def dead_letters(self) -> str:
        return self.dead_letters_topic or f"{self.name}.dead-letters"

    @property
    def controls(self) -> str:
        return self.controls_topic or f"{self.name}.controls"

    @property
    def items(self) -> str:
        return self.items_topic or f"{self.name}.items"

    @property
    def articles(self) -> str:
        return self.articles_topic or f"{self.name}.articles"

    @property
    def group_id(self) -> str:
        return self.group or self.name

    @property
    def publisher_id(self) -> str:
        return self.transactional_id or f"{self.name}.refresh"

    @property
    def similarity_config(self) -> SimilarityConfig:
        # Importing the model takes most of a second, which commands without it should not pay.
        from stream.pipeline.neighbours import SimilarityConfig

        return SimilarityConfig(
            self.similarity,
            self.level,
            self.top,
            self.min_active,
            self.kinds,
            self.threads,
            self.search,
            self.name_sharers,
        )

    @property
    def redis_address(self) -> str:
        """Where Redis is, without the credentials."""
        return address_of(self.redis.get_secret_value())
