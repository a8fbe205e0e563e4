import numpy as np
import pytest

from bids_app.classification.sample import Sample, Scan
from bids_app.simulation.case_control import simulate_case_control


@pytest.fixture(scope="session")
def cohort():
    """Makes a small simulated (sample, labels).

    `runs` may change each person's runs first.
    """

    def make(people=60, runs=lambda own: own, covariates=True, **options):
        made = simulate_case_control(
            people, **{"parcels": 12, "frames": 72, "effect": 1.5} | options
        )
        scans = [Scan(runs(own)) for own in made.runs]
        return (
            Sample(
                scans,
                made.covariates if covariates else None,
                made.sites,
                np.full(people, 0.1),
            ),
            made.labels,
        )

    return make
