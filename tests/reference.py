"""The model's formulas, slow and literal. Counts are {(user, concept, interval): count}."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pywt

from stream.pipeline.counts import COUNTS


def table(counts):
    """The same counts, or a list of such pairs, as the pipeline takes them."""
    pairs = counts.items() if isinstance(counts, dict) else counts
    rows = [dict(zip(COUNTS.names, (*key, count, 0), strict=True)) for key, count in pairs]
    return pa.Table.from_pylist(rows, COUNTS)


def kind(concept):
    return concept.split(":")[0] if ":" in concept else ""


def usual(concept):
    return kind(concept) not in ("item", "type")


def signals(counts, window, kinds=()):
    """x[user][concept], for the chosen kinds."""
    inside = {key: n for key, n in counts.items() if window.start <= key[2] < window.end}
    busy = {(user, interval) for user, concept, interval in inside if usual(concept)}
    x = {}
    for (user, concept, interval), count in inside.items():
        by_default = usual(concept) or (kind(concept) == "item" and (user, interval) not in busy)
        if kind(concept) in kinds if kinds else by_default:
            signal = x.setdefault(user, {}).setdefault(concept, np.zeros(window.length))
            signal[interval - window.start] += count
    return x


def halvings(signal, level):
    depth = math.ceil(math.log2(len(signal)))
    return depth - min(level, depth)


def approximation(signal, level):
    padded = np.pad(signal, (2 ** halvings(signal, 0) - len(signal), 0))
    return pywt.wavedec(padded, "haar", level=halvings(signal, level))[0]


def anchored(signal, level, start):
    width = 2 ** halvings(signal, level)
    padded = np.pad(signal, (start % width, -(start + len(signal)) % width))
    return pywt.wavedec(padded, "haar", level=halvings(signal, level))[0]


def each(profiles, function):
    return {u: {c: function(s) for c, s in profile.items()} for u, profile in profiles.items()}


def times_idf(profiles):
    """Each entry times the idf of the users for whom it is not zero."""
    df = {}
    for profile in profiles.values():
        for concept, signal in profile.items():
            df[concept] = df.get(concept, 0) + (signal > 0)
    return {
        user: {c: s * (1 + np.log((len(profiles) + 1) / (df[c] + 1))) for c, s in profile.items()}
        for user, profile in profiles.items()
    }


def components(x):
    scaled = {}
    for user, profile in x.items():
        highest = np.maximum(np.max(list(profile.values()), axis=0), 1)
        scaled[user] = {concept: signal / highest for concept, signal in profile.items()}
    return times_idf(scaled)


def energy(signal):
    return float(signal @ signal)


def cosine(profiles):
    """A function from two users to each shared concept's part of their cosine."""
    norm = {user: math.sqrt(sum(map(energy, p.values()))) for user, p in profiles.items()}

    def parts(u, v):
        shared = profiles[u].keys() & profiles[v].keys()
        return {c: profiles[u][c] @ profiles[v][c] / norm[u] / norm[v] for c in shared}

    return parts


def multiscale(x, level, start):
    lasting = cosine(times_idf(each(x, lambda s: approximation(np.sqrt(s), 0) ** 0.7)))
    timed = cosine(times_idf(each(x, lambda s: anchored(np.sqrt(s), level, start) ** 0.7)))

    def parts(u, v):
        whole, blocks = lasting(u, v), timed(u, v)
        return {concept: (2 * whole[concept] + blocks[concept]) / 3 for concept in whole}

    return parts


def f1(x, level, start):
    w = components(x)
    shapes = each(w, lambda s: approximation(s, level))
    norm = {user: math.sqrt(sum(energy(s) ** 2 for s in p.values())) for user, p in w.items()}

    def part(u, v, c):
        a, b = shapes[u][c], shapes[v][c]
        angle = a @ b / math.sqrt(energy(a) * energy(b))
        return energy(w[u][c]) * energy(w[v][c]) * angle / norm[u] / norm[v]

    return lambda u, v: {c: part(u, v, c) for c in w[u].keys() & w[v].keys()}


def f2(x, level, start):
    return cosine(components(x))


def tfidf(x, level, start):
    return cosine(times_idf(each(x, lambda s: np.sqrt([s.sum()]))))


FORMULAS = {"multiscale": multiscale, "f1": f1, "f2": f2, "tfidf": tfidf}


def ranked(scores):
    """(name, rounded score), by score and then by name."""
    rounded = [(name, round(float(score), 6)) for name, score in scores.items() if score > 0]
    return sorted(rounded, key=lambda pair: (-pair[1], pair[0]))


def lists(counts, window, config, hidden=()):
    """Each user's `similar`, as it is published."""

    def named(parts):
        return [c for c, _ in ranked(parts) if config.name_items or kind(c) != "item"][:3]

    x = signals(counts, window, config.kinds)
    active = {(user, t) for user in x for s in x[user].values() for t in np.flatnonzero(s)}
    needed = config.min_active if len({t for _, t in active}) >= 8 else 0
    intervals = Counter(user for user, _ in active)
    listable = [user for user in x if intervals[user] >= needed and user not in hidden]
    parts = FORMULAS[config.similarity](x, config.level, window.start)
    result = {user: [] for user, _, t in counts if window.start <= t < window.end}
    for user in x:
        shared = {other: parts(user, other) for other in listable if other != user}
        scores = ranked({other: math.fsum(shared[other].values()) for other in shared})
        result[user] = [
            {"user": other, "score": score, "because": named(shared[other])}
            for other, score in scores[: config.top]
            if score > 0
        ]
    return result
