import ir_measures
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import bootstrap

from stream.evaluation.metrics import CUTOFFS, compare, ndcg


def test_ndcg_equals_that_of_trec_eval():
    random = np.random.default_rng(1)
    grades = random.choice(3, (60, 50), p=[0.7, 0.2, 0.1])
    grades[:20, 3:], grades[:, 0] = 0, 1
    ranked = np.array([random.permutation(50)[:20] for _ in grades])
    ranked[np.arange(20) >= random.integers(1, 30, (60, 1))] = -1
    qrels = {str(q): {str(d): int(g) for d, g in enumerate(row)} for q, row in enumerate(grades)}
    run = {
        str(q): {str(d): -float(rank) for rank, d in enumerate(row) if d >= 0}
        for q, row in enumerate(ranked)
    }
    measures = [ir_measures.nDCG @ cutoff for cutoff in CUTOFFS]
    theirs = np.full((60, 4), np.nan)
    for metric in ir_measures.pytrec_eval.iter_calc(measures, qrels, run):
        theirs[int(metric.query_id), measures.index(metric.measure)] = metric.value

    truth = csr_array(grades)
    assert ndcg(ranked, truth) == pytest.approx(theirs)


def test_empty_ranking_scores_zero():
    assert ndcg(np.full((1, 20), -1), csr_array([[0, 2]])).tolist() == [[0, 0, 0, 0]]


def test_interval_is_that_of_a_paired_bootstrap():
    random = np.random.default_rng(2)
    old = random.random((300, 1))
    new = old + random.normal(0.01, 0.05, old.shape)
    ours = compare({"new": new, "old": old}, ["m"], "old")["new"]["vs_old"]["m"]
    theirs = bootstrap([(new - old)[:, 0]], np.mean, method="percentile", rng=random)
    assert ours["difference"] == pytest.approx((new - old).mean(), abs=1e-6)
    assert (ours["low"], ours["high"]) == pytest.approx(theirs.confidence_interval, abs=5e-4)
