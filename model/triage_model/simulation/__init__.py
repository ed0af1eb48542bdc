"""Synthetic labelled applications for tests, benchmarks and trial retraining."""

from triage_model.simulation.simulator import simulate_applications

__all__ = ["simulate_applications"]
