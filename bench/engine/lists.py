"""Measures recommendations against implicit's ALS, and the error for new users."""

import numpy as np
import pandas as pd

from bench.common import best_time
from bench.engine import peers, ratings
from cfdiag import Factorization

LENGTH, LIKED = 10, 4
NEW_USERS, BIAS_DAMPING = 1000, 5


def ndcg(lists, test):
    """Return NDCG@10 over the users who liked something in the test part."""
    liked = test[test.rating >= LIKED]
    discounts = 1 / np.log2(np.arange(LENGTH) + 2)
    lists = lists.assign(gain=discounts[lists.groupby("user").cumcount()])
    gains = lists.merge(liked[["user", "item"]]).groupby("user").gain.sum()
    counts = liked.groupby("user").size().clip(upper=LENGTH)
    return float(
        (gains.reindex(counts.index, fill_value=0) / discounts.cumsum()[counts - 1]).mean()
    )


def lists(threads):
    """Score ten items for every user. The time includes the fit."""
    for name, split in ratings.real_or_simulated().items():
        users, pattern = np.arange(split.shape[0]), (split.csr() != 0).astype("f")

        def ours(by, split=split, users=users):
            return Factorization(n_jobs=threads).fit(split.train).recommend(users, by=by)

        def as_lists(items, users=users):
            return pd.DataFrame({"user": users.repeat(LENGTH), "item": items.ravel()})

        def popular(pattern=pattern):
            scores = (1 - pattern.toarray()) * pattern.sum(axis=0)
            return as_lists(np.argsort(-scores)[:, :LENGTH])

        runs = {
            "cfdiag": lambda: ours("interest"),
            "cfdiag, by rating": lambda: ours("rating"),
            "Popularity": popular,
        }
        if peers.module("implicit"):
            runs["implicit ALS, rank 32"] = lambda rated=pattern: as_lists(
                peers.als(rated, threads, LENGTH)
            )
        for engine, run in runs.items():
            score, seconds = ndcg(run(), split.test), best_time(run, 3, warm_up=False)
            yield {
                "Ratings": name,
                "Engine": engine,
                "NDCG@10": f"{score:.3f}",
                "Time, s": f"{seconds:.2f}",
            }


def new_user_errors(split, counts=(0, 1, 2, 3, 5, 10)):
    """Return the RMSE on new users' later ratings, by how many ratings they gave first."""
    frame = split.train.sample(frac=1, random_state=0)
    is_new = frame.user.isin(
        frame.user.drop_duplicates().sample(frac=1, random_state=0)[
            : min(NEW_USERS, split.shape[0] // 5)
        ]
    )
    old, new = frame[~is_new], frame[is_new & frame.item.isin(frame.item[~is_new])]
    order, rows = new.groupby("user").cumcount(), {}
    test = new[order >= max(counts)]
    for count in counts:
        model, given = Factorization().fit(old), new[order < count]
        users, items = pd.Index(new.user.unique()), model.items_
        table = given.pivot(index="user", columns="item", values="rating").reindex(
            index=users, columns=items
        )
        residuals = (table - (model.global_mean_ + model.item_biases_)).to_numpy(float)
        biases = np.nansum(residuals, axis=1) / (count + BIAS_DAMPING)
        cells = users.get_indexer(test.user), items.get_indexer(test.item)
        predicted = {
            "biases alone": model.global_mean_ + biases[cells[0]] + model.item_biases_[cells[1]],
            "complete": model.complete(table.to_numpy(float))[cells],
            "partial_fit": model.partial_fit(given).predict(test),
        }
        rows[count] = {
            method: np.sqrt(np.mean((values - test.rating) ** 2))
            for method, values in predicted.items()
        }
    return pd.DataFrame(rows).T


def newcomers(threads):
    for name, split in ratings.real_or_simulated().items():
        for count, errors in new_user_errors(split).iterrows():
            yield {
                "Ratings": name,
                "Ratings given": count,
                **errors.map("{:.4f}".format).add_prefix("By "),
            }
