"""The libraries that the search is measured against, each set up as well as it can be.

Each takes users x features, transposes it as its index, and returns a sparse users x users matrix
with the `keep` highest dot products of each row. None can leave out the user, so ask for one more.
"""

import numpy as np
import similaripy
from implicit.nearest_neighbours import all_pairs_knn
from scipy.sparse import csr_matrix
from sparse_dot_topn import sp_matmul_topn


def with_similaripy(matrix, keep, threads):
    return similaripy.dot_product(
        matrix, matrix.T.tocsr(), k=keep, verbose=False, format_output="csr", num_threads=threads
    )


def with_sparse_dot_topn(matrix, keep, threads):
    return sp_matmul_topn(matrix, matrix.T.tocsr(), top_n=keep, n_threads=threads)


def with_implicit(matrix, keep, threads):
    return all_pairs_knn(matrix.T.tocsr(), keep, num_threads=threads, show_progress=False)


# Each with the narrowest type that it takes.
PEERS = {
    "similaripy": (with_similaripy, np.float32),
    "sparse_dot_topn": (with_sparse_dot_topn, np.float32),
    "implicit": (with_implicit, np.float64),
}


def as_matrix(vectors, dtype):
    """The vectors that the search gets, so also without the features that only one user has."""
    parts = vectors.weights.astype(dtype), vectors.features.view(np.int32), vectors.bounds
    return csr_matrix(parts, (len(vectors.bounds) - 1, len(vectors.concepts)))


def best_scores(products, top):
    """Users x top: each user's highest scores with others, descending and padded with zeros."""
    entries = products.tocoo()
    others = (entries.row != entries.col) & (entries.data > 0)
    rows, values = entries.row[others], entries.data[others]
    order = np.lexsort((-values, rows))
    rows, values = rows[order], values[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    scores = np.zeros((products.shape[0], top + 1))
    scores[rows, ranks] = values
    return scores[:, :top]
