import warnings

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from bids_app.classification import make_model
from bids_app.classification.chebyshev_encoder import ChebyshevEncoder
from bids_app.estimators import from_state, to_state

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a CUDA GPU"
)
NETWORKS = ["cgl-plus", "cgl-dgc", "population-gcn", "mlp", "braingnn"]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_model_trained_on_a_gpu_is_repeatable_and_loads_on_a_cpu(cohort, name):
    (sample, labels), (new, _) = cohort(300, parcels=40), cohort(20, parcels=40, seed=1)
    first, again = (
        make_model(name, 5, device="cuda").fit(sample, labels) for _ in range(2)
    )
    assert_array_equal(first.predict_proba(new), again.predict_proba(new))
    assert_allclose(
        from_state(to_state(first), "cpu").predict_proba(new),
        first.predict_proba(new),
        atol=1e-3,
    )


@pytest.mark.parametrize("name", ["cgl-dgc", "population-gcn", "mlp"])
def test_more_epochs_make_the_host_wait_no_more_often(cohort, name):
    sample, labels = cohort()

    def waits(epochs):
        model = make_model(name, epochs, device="cuda")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                model.fit(sample, labels)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return sum("synchronizing" in str(warning.message) for warning in caught)

    waits(1)  # libraries set themselves up on first use
    assert waits(2) == waits(8) > 0


def test_batches_shrink_on_a_small_gpu(cohort):
    sample, _ = cohort(100, parcels=200)

    def peak():
        torch.cuda.empty_cache()
        before = torch.cuda.memory_stats().get("num_ooms", 0)
        torch.cuda.reset_peak_memory_stats()
        assert (
            ChebyshevEncoder(epochs=1, device="cuda")
            .fit(sample)
            .transform(sample)
            .std()
            > 0
        )
        return (
            torch.cuda.max_memory_reserved(),
            torch.cuda.memory_stats()["num_ooms"] - before,
        )

    needed, _ = peak()
    torch.cuda.set_per_process_memory_fraction(
        0.7 * needed / torch.cuda.get_device_properties(0).total_memory
    )
    try:
        assert peak()[1] > 0
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
