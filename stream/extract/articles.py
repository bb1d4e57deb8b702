"""Linked articles, fetched in the background while the models work."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from aiohttp.abc import AbstractResolver

from stream.extract.fetcher import MAX_REQUESTS, NoPageError, Web
from stream.extract.pages import Article, read_article
from stream.settings.sections import Enriching


class Articles:
    def __init__(self, settings: Enriching, resolver: AbstractResolver | None = None) -> None:
        self._parsers = ThreadPoolExecutor(2, "parse")
        self._loop = asyncio.new_event_loop()
        # Look-ups block a thread each, and slow ones must not hold up the rest.
        self._loop.set_default_executor(ThreadPoolExecutor(MAX_REQUESTS, "resolve"))
        self._thread = threading.Thread(target=self._loop.run_forever, name="fetch", daemon=True)
        self._thread.start()

        async def open_web() -> Web:
            return Web(settings, resolver)

        self._web = asyncio.run_coroutine_threadsafe(open_web(), self._loop).result()

    def fetch(self, link: str) -> Future[Article]:
        """Returns at once. The future gives the article or raises NoPageError."""
        return asyncio.run_coroutine_threadsafe(self._fetch(link), self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._abandon(), self._loop).result()
        self._parsers.shutdown(wait=False, cancel_futures=True)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _fetch(self, link: str) -> Article:
        try:
            async with self._web.page(link) as page:
                return await self._loop.run_in_executor(self._parsers, read_article, page)
        except NoPageError:
            raise
        except Exception as error:  # No page, however strange, may stop the stream.
            raise NoPageError(type(error).__name__) from error

    async def _abandon(self) -> None:
        running = asyncio.all_tasks() - {asyncio.current_task()}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        await self._web.close()
