"""Simulated cohorts with known truth, for the demo, tests and benchmarks."""
