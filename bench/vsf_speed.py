"""Times the training of VSFBP on one thread, against float64 NumPy with SciPy's L-BFGS-B.

The spectra are simulated. `--large` times 1, 10 and 100 times the samples instead.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from bench.common import best_time, markdown_table
from cfdiag import VSFBP
from cfdiag.datasets import simulate
from cfdiag.threads import serial_blas
from cfdiag.vsf import supervised
from cfdiag.vsf.filtering import EPSILON, filtering_objective, learn_filters
from cfdiag.vsf.lbfgs import Objective

SAMPLES, LINES, FEATURES = 400, 600, 500
CONDITIONS = ["normal", "inner", "outer", "ball", "gear"]


def simulated_spectra(count: int) -> tuple[np.ndarray, list[str]]:
    recordings, labels = simulate(
        conditions=CONDITIONS,
        machines=2,
        per_condition=count // 400,
        duration=4.0,
        random_state=0,
    )
    spectra = [np.abs(np.fft.rfft(rec.signal.reshape(40, -1)))[:, :LINES] for rec in recordings]
    names = [f"{rec.machine} {label}" for rec, label in zip(recordings, labels, strict=True)]
    return np.concatenate(spectra), np.repeat(names, 40).tolist()


def plain_filtering(inputs: np.ndarray) -> Objective:
    """Make the first stage's objective, written straight from the paper."""

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        responses = inputs @ weights.T
        f = np.sqrt(responses**2 + EPSILON)
        l1 = f.sum(axis=0)
        g = f / l1
        squares = g * g
        l2 = np.sqrt(squares.sum(axis=1, keepdims=True))
        l3 = np.cbrt((squares * g).sum(axis=1, keepdims=True))
        along_g = g / (l2 * l3) - squares * (l2 / l3**4)
        along_f = (along_g - (along_g * g).sum(axis=0)) / l1
        return (l2 / l3).sum(), (along_f * responses / f).T @ inputs

    return objective


def plain_cross_entropy(
    layer: np.ndarray, features: np.ndarray, truth: np.ndarray, decay: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return equation 9, its gradient by the softmax layer, and its derivative by each score."""
    theta = layer[:, :-1]
    logs = special.log_softmax(features @ theta.T + layer[:, -1], axis=1)
    errors = (np.exp(logs) - truth) / len(truth)
    gradient = np.c_[errors.T @ features + decay * theta, errors.sum(axis=0)]
    return decay / 2 * (theta**2).sum() - (truth * logs).sum() / len(truth), gradient, errors


def plain_network(inputs: np.ndarray, truth: np.ndarray, net: VSFBP) -> Objective:
    with_ones = np.c_[inputs, np.ones(len(inputs))]

    def objective(both: np.ndarray) -> tuple[float, np.ndarray]:
        filters, layer = supervised.split_layers(both, net.filters_.shape)
        responses = with_ones @ filters.T
        f = np.sqrt(responses**2 + EPSILON)
        cost, along_layer, errors = plain_cross_entropy(layer, f, truth, net.weight_decay)
        moved = filters - net.filters_
        along_filters = (errors @ layer[:, :-1] * responses / f).T @ with_ones + net.anchor * moved
        cost += net.anchor / 2 * (moved**2).sum()
        return cost, supervised.join_layers(along_filters, along_layer)

    return objective


class Run(NamedTuple):
    seconds: float
    iterations: int
    cost: float

    def cells(self) -> list[object]:
        return [f"{self.seconds:.3f}", self.iterations, f"{self.cost:.5g}"]


def with_scipy(objective: Objective, start: np.ndarray, goal: float) -> Run:
    """Return SciPy's seconds and iterations to reach the cost `goal`, and its final cost."""

    def flat(point: np.ndarray) -> tuple[float, np.ndarray]:
        cost, gradient = objective(point.reshape(start.shape))
        return cost, gradient.ravel()

    def stop_at_goal(intermediate_result: optimize.OptimizeResult) -> None:
        if intermediate_result.fun <= goal:
            raise StopIteration

    began = time.perf_counter()
    found = optimize.minimize(
        flat,
        start.ravel().astype(np.float64),
        jac=True,
        method="L-BFGS-B",
        callback=stop_at_goal,
        options={"maxiter": 400, "ftol": 0, "gtol": 0},
    )
    return Run(time.perf_counter() - began, found.nit, found.fun)


def compare(ours: Callable[[], tuple], plain: Objective, start: np.ndarray) -> tuple[Run, Run]:
    """Time cfdiag's run of a stage, and then SciPy's run to the same cost."""
    _, costs = ours()
    seconds = best_time(ours, 3, warm_up=False)
    theirs = min(with_scipy(plain, start, costs[-1]) for _ in range(2))
    return Run(seconds, len(costs) - 1, costs[-1]), theirs


def stages() -> None:
    spectra, labels = simulated_spectra(SAMPLES)
    inputs = np.sqrt(spectra / spectra.sum(axis=1, keepdims=True))
    targets = np.unique(labels, return_inverse=True)[1]
    net = VSFBP(FEATURES, fine_tune=False, random_state=0).fit(spectra, labels)
    weights = np.random.default_rng(0).standard_normal((FEATURES, LINES), np.float32)
    features, decay = net.transform(spectra), net.weight_decay

    layers, truth = (net.filters_, net.softmax_), np.eye(targets.max() + 1)[targets]
    double_inputs, double_features = inputs.astype(np.float64), features.astype(np.float64)
    results = {
        "Sparse filtering": compare(
            lambda: learn_filters(inputs, weights, True, net.iterations),
            plain_filtering(double_inputs),
            weights,
        ),
        "Softmax": compare(
            lambda: supervised.learn_softmax(features, targets, decay),
            lambda layer: plain_cross_entropy(layer, double_features, truth, decay)[:2],
            np.zeros_like(net.softmax_),
        ),
        "Fine-tuning": compare(
            lambda: supervised.fine_tune(
                inputs, targets, layers, decay, net.anchor, net.tuning_iterations
            ),
            plain_network(double_inputs, truth, net),
            supervised.join_layers(*layers),
        ),
    }
    rows = [
        [name, *ours.cells(), *theirs.cells(), f"{theirs.seconds / ours.seconds:.1f}x"]
        for name, (ours, theirs) in results.items()
    ]
    whole = best_time(lambda: VSFBP(FEATURES, random_state=0).fit(spectra, labels), 3)
    plain = sum(theirs.seconds for _, theirs in results.values())
    rows.append(["`fit`", f"{whole:.3f}", "", "", f"{plain:.3f}", "", "", f"{plain / whole:.1f}x"])
    ours, theirs = ([f"{name}, s", "Iterations", "Cost"] for name in ("cfdiag", "NumPy and SciPy"))
    print(f"## Training VSF-BP on {SAMPLES} simulated spectra, on one thread\n")
    print(markdown_table(["Stage", *ours, *theirs, "Speed-up"], rows))

    filtering = filtering_objective(inputs, FEATURES, variant=True)
    floor = best_time(lambda: (inputs @ weights.T).T @ inputs, 30)
    evaluation = best_time(lambda: filtering(weights), 30)
    first_stage, _ = results["Sparse filtering"]
    iteration = first_stage.seconds / first_stage.iterations
    print(
        f"\nThe two matrix products of sparse filtering take {1e3 * floor:.2f} ms on {LINES} "
        f"lines. The whole cost and gradient take {1e3 * evaluation:.2f} ms, and an L-BFGS "
        f"iteration in the span of the spectra takes {1e3 * iteration:.2f} ms."
    )


def growth() -> None:
    import resource  # Windows lacks it, and the other report should still run there

    VSFBP(2).fit(np.eye(2))  # compiles
    rows = []
    for count in SAMPLES, 10 * SAMPLES, 100 * SAMPLES:
        spectra, labels = simulated_spectra(count)
        began = time.perf_counter()
        VSFBP(FEATURES, random_state=0).fit(spectra, labels)
        seconds = time.perf_counter() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        rows.append([f"{count:,}", f"{seconds:.2f}", f"{megabytes:.0f}"])
    print("## Training VSF-BP as the simulated spectra grow, on one thread\n")
    print(markdown_table(["Spectra", "`fit`, s", "Peak memory of the process, MB"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    report = growth if parser.parse_args().large else stages
    with serial_blas():
        report()


if __name__ == "__main__":
    main()
