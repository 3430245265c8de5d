"""Runs each peer. A function here fits one, and returns its seconds and its held-out error.

The clock starts once the ratings are in the form that the peer takes.

LIBMF uses AVX and OpenMP only if it is built like this, with a C++ compiler:

    export CFLAGS="-O3 -march=native -DUSEAVX -DUSEOMP -fopenmp"
    CXXFLAGS="$CFLAGS" LDFLAGS=-fopenmp pip install --no-cache-dir --no-binary libmf libmf
"""

import contextlib
import io
import time
import warnings
from functools import cache

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from bench.common import peer


@cache
def module(name):
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        return peer(name)


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def libmf(split, threads, penalty, rank=32, epochs=10):
    """Fit with an L2 penalty, which is LIBMF's default. Its Python wrapper defaults to L1."""
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": penalty, "lambda_q2": penalty}
    engine = module("libmf.mf").MF(
        k=rank, nr_threads=threads, nr_iters=epochs, quiet=True, **penalties
    )
    triples = np.ascontiguousarray(split.train.to_numpy(np.float32))
    seconds, _ = timed(lambda: engine.fit(triples))
    model = engine.model

    def predict(users, items):
        # The wrapper's `predict` is wrong, so use the factors. They are NaN for an unseen id.
        p = np.ctypeslib.as_array(model.P, (model.m, model.k)).take(users, axis=0, mode="clip")
        q = np.ctypeslib.as_array(model.Q, (model.n, model.k)).take(items, axis=0, mode="clip")
        return np.nan_to_num(np.vecdot(p, q), nan=model.b)

    return seconds, split.error(predict)


def surprise(split, **settings):
    package = module("surprise")
    reader = package.Reader(rating_scale=(split.train.rating.min(), split.train.rating.max()))
    ratings = package.Dataset.load_from_df(split.train, reader).build_full_trainset()
    seconds, model = timed(lambda: package.SVD(32, random_state=0, **settings).fit(ratings))
    return seconds, split.error(np.vectorize(lambda user, item: model.predict(user, item).est))


def cornac(split, threads, **settings):
    package = module("cornac")
    ratings = package.data.Dataset.from_uir(list(split.train.itertuples(index=False)), seed=0)
    model = package.models.MF(k=32, num_threads=threads, **settings)
    seconds, _ = timed(lambda: model.fit(ratings))

    def predict(users, items):
        rows = np.array([ratings.uid_map.get(user, -1) for user in users])
        columns = np.array([ratings.iid_map.get(item, -1) for item in items])
        products = np.vecdot(model.u_factors[rows], model.i_factors[columns])
        biases = model.u_biases[rows] * (rows >= 0) + model.i_biases[columns] * (columns >= 0)
        rated = model.global_mean + biases + products * ((rows >= 0) & (columns >= 0))
        return rated.clip(ratings.min_rating, ratings.max_rating)

    return seconds, split.error(predict)


def myfm(split, rank=10, sweeps=200):
    """Fit Bayesian SVD++, with who rated what as features of both users and items."""
    package, train = module("myfm"), split.train
    rated = sparse.csr_matrix((np.ones(len(train)), (train.user, train.item)), split.shape)

    def features(rows):
        shares = sparse.diags(np.maximum(rows.getnnz(axis=1), 1) ** -0.5)
        return sparse.hstack([sparse.eye(rows.shape[0]), shares @ rows], format="csr")

    sides = features(rated), features(rated.T.tocsr())

    def blocks(*pairs):
        return [package.RelationBlock(*both) for both in zip(pairs, sides, strict=True)]

    given = None, train.rating.to_numpy(float), blocks(train.user.to_numpy(), train.item.to_numpy())
    options = {"n_iter": sweeps, "group_shapes": [*split.shape, *split.shape[::-1]]}
    with contextlib.redirect_stderr(io.StringIO()):
        seconds, model = timed(lambda: package.MyFMRegressor(rank).fit(*given, **options))
    return seconds, split.error(lambda *pairs: model.predict(None, blocks(*pairs)))


def river(earlier, later):
    """Return the seconds to learn the later ratings one by one, given as Python numbers."""
    model = module("river.reco").BiasedMF(n_factors=32, seed=0)

    def learn(frame):
        events = list(zip(*(frame[name].tolist() for name in frame), strict=True))
        return timed(lambda: [model.learn_one(*event) for event in events])[0]

    learn(earlier)
    return learn(later)


def cmfrec_model(threads, **settings):
    return module("cmfrec").CMF(k=32, nthreads=threads, **settings)


def cmfrec(values, split, threads, **settings):
    seconds, model = timed(lambda: cmfrec_model(threads, **settings).fit(values))
    return seconds, split.error(model.predict)


def als(pattern, threads, length):
    """Return implicit's lists for every user, from the 0/1 matrix of who rated what."""
    pattern = sparse.csr_matrix(pattern)
    with threadpool_limits(1, "blas"):  # implicit runs its own threads
        model = module("implicit").als.AlternatingLeastSquares(
            32, num_threads=threads, random_state=0
        )
        model.fit(pattern, show_progress=False)
        return model.recommend(np.arange(pattern.shape[0]), pattern, length)[0]
