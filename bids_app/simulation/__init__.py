"""Simulated cohorts with known truth, for the demo, tests and benchmarks."""

from bids_app.simulation.case_control import simulate_case_control
from bids_app.simulation.cohort import simulate_cohort

__all__ = ["simulate_case_control", "simulate_cohort"]
