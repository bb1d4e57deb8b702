"""The counts that similarities compare: a user's own, and the concepts of the items they read."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from stream.model.arrays import Mask, run_bounds, sorting_order
from stream.model.signals import Counts
from stream.pipeline.catalogue import NO_CATALOGUE
from stream.pipeline.counts import COUNTS, is_compared, lone_items, moments_of, of_kind
from stream.pipeline.erasure import as_written
from stream.pipeline.vocabulary import number_arrays, number_names


def compared(
    rows: Counts, concepts: pa.Array, kinds: tuple[str, ...], catalogue: pa.Table
) -> tuple[Counts, pa.Array, Mask]:
    """The rows with those that the catalogue adds, their concepts, and which rows are compared.

    Concepts come and go in code point order. No `kinds` means the default rule.
    """
    lone = lone_items(rows.user, rows.concept, rows.interval, concepts)
    chosen = is_compared(concepts, kinds)[rows.concept]
    if not kinds:
        chosen |= lone
    if not len(catalogue) or not lone.any():
        return rows, concepts, chosen

    about, described = _concepts_of(concepts, catalogue, kinds)
    if not about.nnz:
        return rows, concepts, chosen
    added = _through(rows.where(lone & (np.diff(about.indptr) > 0)[rows.concept]), about)
    concepts, (own, theirs) = number_arrays([concepts, described])
    both = rows._replace(concept=own[rows.concept]), added._replace(concept=theirs[added.concept])
    rows = Counts(*map(np.concatenate, zip(*both, strict=True)))
    return rows, concepts, np.append(chosen, np.ones(len(added.user), np.bool_))


def compared_rows(
    counts: pa.Table, kinds: tuple[str, ...], catalogue: pa.Table = NO_CATALOGUE
) -> pa.Table:
    """`compared`, for a table with no labels. The rows keep no `second`."""
    counts = counts.filter(pc.greater(counts["count"], 0))
    if not len(counts):
        return counts
    users, user = number_names(counts["user"])
    concepts, concept = number_names(counts["concept"])
    rows = Counts(user, concept, counts["interval"].to_numpy(), counts["count"].to_numpy())
    rows, concepts, chosen = compared(rows, concepts, kinds, catalogue)
    user, concept, interval, amount = rows.where(chosen)
    named = pa.DictionaryArray.from_arrays
    names = named(user, users), named(concept, concepts)
    return pa.table([*names, interval, amount, np.zeros(len(user), np.int32)], COUNTS)


def _concepts_of(
    concepts: pa.Array, catalogue: pa.Table, kinds: tuple[str, ...]
) -> tuple[csr_array, pa.Array]:
    """A matrix from the items among `concepts` to what they are about, and its columns' names."""
    items = pc.if_else(of_kind(concepts, "item"), as_written(concepts), None)
    places = pc.index_in(catalogue["item"], items)
    lists = catalogue["concepts"].filter(places.is_valid()).combine_chunks()
    listed = lists.flatten().dictionary_encode()
    row = places.drop_null().to_numpy()[pc.list_parent_indices(lists).to_numpy()]
    column = listed.indices.to_numpy()
    kept = is_compared(listed.dictionary, kinds)[column]
    ones, shape = np.ones(kept.sum(), np.int64), (len(concepts), len(listed.dictionary))
    return csr_array((ones, (row[kept], column[kept])), shape), listed.dictionary


def _through(reads: Counts, about: csr_array) -> Counts:
    """Each item's count goes to each of its concepts.

    As a product of matrices, so that twenty reads in one section make one row, not twenty.
    """
    if not len(reads.user):
        return reads
    moments = moments_of(reads.user, reads.interval)
    order = sorting_order(moments)
    bounds = run_bounds(moments[order])
    firsts = order[bounds[:-1]]
    read = reads.amount[order].astype(np.int64), reads.concept[order], bounds
    totals = csr_array(read, (len(firsts), about.shape[0])) @ about
    sizes = np.diff(totals.indptr)
    return Counts(
        np.repeat(reads.user[firsts], sizes),
        totals.indices,
        np.repeat(reads.interval[firsts], sizes),
        totals.data,
    )
