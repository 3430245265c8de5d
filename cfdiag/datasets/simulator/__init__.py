"""Simulates recordings of machines with known faults."""

from cfdiag.datasets.simulator.interference import INTERFERENCE
from cfdiag.datasets.simulator.single import CONDITIONS, simulate
from cfdiag.datasets.simulator.train import TRAINS, simulate_train, train_faults

__all__ = ["CONDITIONS", "INTERFERENCE", "TRAINS", "simulate", "simulate_train", "train_faults"]
