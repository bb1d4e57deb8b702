"""One spelling for each link, so that everyone who shares an article shares the same item."""

import re
from functools import lru_cache

from ada_url import URL

from stream.events.limits import MAX_ITEM_LENGTH

# Only names that never choose the page: dropping one that does would merge different articles.
_TRACKING = re.compile(
    r"(?:(?:utm|mtm|pk|itm|mc|hsa|ns|at|oly|vero)_\w+|(?:fb|g|d|ms|tw|tt|y|li_fat_)clid|[gw]braid"
    r"|igshid|igsh|mkt_tok|_ga|_gl|_hs(?:enc|mi)|ref_(?:src|url)|smid|smtyp|cmpid|cmp|ocid|ncid"
    r"|xtor|srsltid|guccounter|__twitter_impression)(?:=|$)",
    re.IGNORECASE,
)
# Names that track on these sites and may mean something elsewhere.
_TRACKING_BY_SITE = {
    "youtube.com": ("si=", "feature=", "pp="),
    "youtu.be": ("si=", "feature="),
    "open.spotify.com": ("si=",),
    "twitter.com": ("s=", "t="),
    "x.com": ("s=", "t="),
}


def canonical(link: str | None) -> str | None:
    """A web link without tracking, credentials or anchor. None if it cannot be an item."""
    return _canonical(link) if link and len(link) <= 4 * MAX_ITEM_LENGTH else None


@lru_cache(maxsize=4096)
def _canonical(link: str) -> str | None:
    try:
        url = URL(link)
    except ValueError:
        return None
    if url.protocol not in ("http:", "https:"):
        return None
    if "@" in link:
        url.username = url.password = ""
    if "?" in link:
        by_site = _TRACKING_BY_SITE.get(url.hostname.removeprefix("www.").removeprefix("m."), ())
        url.search = "&".join(
            pair
            for pair in url.search[1:].split("&")
            if pair and not _TRACKING.match(pair) and not pair.startswith(by_site)
        )
    # A single-page site names its pages after "#!" or "#/".
    if "#" in link and not url.hash.startswith(("#!", "#/")):
        url.hash = ""
    return url.href if len(url.href) <= MAX_ITEM_LENGTH else None
