"""What a team might build instead: implicit's item neighbours and ALS, and a session kNN.

Each is given a click's user with all earlier reads, and falls back on most-read for a stranger.
"""

import heapq
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender, ItemItemRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from stream.evaluation.clicks import Clicks
from stream.evaluation.next_click import TOP

REFIT_SECONDS = 900
RECENT_ITEMS = 10
MODELS = {
    "implicit, item cosine": lambda: CosineRecommender(K=50, num_threads=1),
    "implicit, item co-reads": lambda: ItemItemRecommender(K=50, num_threads=1),
    "implicit, ALS": lambda: AlternatingLeastSquares(
        16, iterations=8, num_threads=1, random_state=1
    ),
}

# For each judged click, the ranking and the CPU seconds of the request alone.
type Answers = Iterator[tuple[list[int], float | None]]


def refitted(clicks: Clicks, name: str, span: int) -> Answers:
    """A model of the last `span` seconds, fitted again every 15 minutes."""
    fitted_at = None
    for row in clicks.judged:
        now = clicks.time[row]
        if fitted_at != now - now % REFIT_SECONDS:
            fitted_at = now - now % REFIT_SECONDS
            rows = slice(*clicks.time.searchsorted([fitted_at - span, fitted_at]))
            items, item = np.unique(clicks.item[rows], return_inverse=True)
            user = np.unique(clicks.user[rows], return_inverse=True)[1]
            with threadpool_limits(1):
                model = MODELS[name]()
                model.fit(csr_matrix((np.ones(len(user)), (user, item))), show_progress=False)
        own = clicks.item[clicks.history(clicks.user[row], now)]
        own = np.array(list(dict.fromkeys(own[np.isin(own, items)][::-1])), int)
        if not len(own):
            yield [], None
            continue
        # The last read counts most.
        weights, places = 0.5 ** np.arange(len(own)), items.searchsorted(own)
        vector = csr_matrix((weights, places, [0, len(own)]), (1, len(items)))
        options = {"recalculate_user": True} if "ALS" in name else {}
        began = time.process_time()
        found, scores = model.recommend(0, vector, TOP, **options)
        seconds = time.process_time() - began
        yield items[found[scores > 0]].tolist(), seconds


def session_knn(clicks: Clicks, span: int) -> Answers:
    """Vector multiplication session kNN (Ludewig and Jannach 2018), kept current at each click."""
    readers, sessions = defaultdict(lambda: deque(maxlen=200)), defaultdict(list)
    counted = clicks.time.searchsorted(clicks.time[clicks.judged[0]] - span)
    for row in clicks.judged:
        now = clicks.time[row]
        new = slice(counted, counted := clicks.time.searchsorted(now))
        for user, item, at in zip(
            *(c[new].tolist() for c in (clicks.user, clicks.item, clicks.time)), strict=True
        ):
            readers[item].append(user)
            sessions[user] = [*sessions[user][1 - RECENT_ITEMS :], (item, at)]
        own = clicks.item[clicks.history(clicks.user[row], now)].tolist()
        began, near, scores, now = time.process_time(), Counter(), Counter(), int(now)
        for back, item in enumerate(own[: -RECENT_ITEMS - 1 : -1]):
            for user in readers[item]:
                near[user] += 0.5**back
        for user, similarity in near.items():
            for item, at in sessions[user]:
                scores[item] += similarity * 0.5 ** (4 * (now - at) / span)
        best = heapq.nlargest(TOP, scores.keys() - own, key=scores.get)
        yield best, time.process_time() - began if own else None
