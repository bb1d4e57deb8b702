"""One spelling for each link, so that everyone who shares an article shares the same item."""

import re
from functools import lru_cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
from ada_url import URL

from stream.events.batch import first_bytes, lengths
from stream.events.limits import MAX_ITEM_LENGTH

# Only names that never choose the page: dropping one that does would merge different articles.
_TRACKING = re.compile(
    r"(?i:(?:utm|mtm|pk|itm|mc|hsa|ns|at|oly|vero)_\w+|(?:fb|g|d|ms|tw|tt|y)clid|[gw]braid"
    r"|gad_(?:source|campaignid)|gclsrc|li_fat_id|mibextid|rdt_cid|sc_?cid|epik|dicbo|tblci|_bhlid"
    r"|_kx|__hs(?:tc|sc|fp)|s_kwcid|wt[._]mc(?:_id)?|guce_referrer(?:_sig)?"
    r"|igshid|igsh|mkt_tok|_ga|_gl|_hs(?:enc|mi)|ref_(?:src|url)|smid|smtyp|cmpid|cmp|ocid|ncid"
    r"|xtor|srsltid|guccounter|__twitter_impression)(?:=|$)"
)
# Names that track on these sites and may mean something elsewhere.
_TRACKING_BY_SITE = {
    "youtube.com": ("si=", "feature=", "pp="),
    "youtu.be": ("si=", "feature="),
    "open.spotify.com": ("si=",),
    "twitter.com": ("s=", "t="),
    "x.com": ("s=", "t="),
}

_LINK = re.compile(r" *https?://", re.ASCII | re.IGNORECASE)
# Most links are ones in which the URL parser would change nothing, with no anchor worth keeping.
_SIMPLE = (
    r"^https?://(?:[a-z0-9-]+\.)*[a-z][a-z0-9-]*"
    r"(?:/(?:(?:[\w~@-]|%[^2\W])[\w~@.,:;=+%!()-]*)?)+"  # no segment that could be . or ..
    r"(?:\?[\w~@.,:;=+%!()/&|*-]*)?(?:#(?:[\w:].*)?)?$"
)
_PARTICULAR_SITE = rf"^https?://(?:www\.)?(?:m\.)?(?:{'|'.join(_TRACKING_BY_SITE)})/"
_WORTH_PATTERN = 200  # links: it takes as long to compile as they do to parse


def canonical_item(item: str) -> str:
    """The spelling that an item is counted under: `canonical` of a web link, else as written."""
    return (_LINK.match(item) and canonical(item)) or item


def canonical_items(items: pa.Array) -> pa.Array:
    """`canonical_item` of each text, with a Python object for few of them."""
    if not np.isin(first_bytes(items), list(b"hH ")).any():
        return items
    encoded = items.dictionary_encode()
    names, unsure = encoded.dictionary, np.ones(len(encoded.dictionary), bool)
    if len(names) >= _WORTH_PATTERN:
        unsure = ~_matching(names, _SIMPLE) | _matching(names, _PARTICULAR_SITE)
        unsure |= lengths(names) > MAX_ITEM_LENGTH
        names = pc.if_else(unsure, names, _without_tracking(names))
    parsed = list(map(canonical_item, names.filter(unsure).to_numpy(False)))
    return pc.replace_with_mask(names, unsure, pa.array(parsed, pa.string())).take(encoded.indices)


def _without_tracking(links: pa.Array) -> pa.Array:
    """What `canonical` gives, for those that are simple."""
    links = pc.list_element(pc.split_pattern(links, "#", max_splits=1), 0)
    halves = pc.split_pattern(links, "?", max_splits=1)
    if not (asking := lengths(halves) > 1).any():
        return links
    halves = halves.filter(asking)
    pairs = pc.split_pattern(pc.list_element(halves, 1), "&")
    kept = ~_matching(pairs.values, f"^{_TRACKING.pattern}") & (lengths(pairs.values) > 0)
    offsets = np.append(0, np.cumsum(kept))[pairs.offsets.to_numpy()]
    queries = pc.binary_join(pa.ListArray.from_arrays(offsets, pairs.values.filter(kept)), "&")
    marks = pc.if_else(lengths(queries) > 0, "?", "")
    rebuilt = pc.binary_join_element_wise(pc.list_element(halves, 0), queries, marks)
    return pc.replace_with_mask(links, asking, rebuilt)


def _matching(texts: pa.Array, pattern: str) -> npt.NDArray[np.bool_]:
    # As bytes, so that only ASCII letters match in either case.
    return np.asarray(pc.match_substring_regex(texts.view(pa.binary()), pattern).to_numpy(False))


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
        query = "&".join(
            pair
            for pair in url.search[1:].split("&")
            if pair and not _TRACKING.match(pair) and not pair.startswith(by_site)
        )
        url.search = query and f"?{query}"
    # A single-page site names its pages after "#!" or "#/".
    if "#" in link and not url.hash.startswith(("#!", "#/")):
        url.hash = ""
    return url.href if len(url.href) <= MAX_ITEM_LENGTH else None
