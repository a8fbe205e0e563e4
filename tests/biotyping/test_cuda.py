import numpy as np
import pytest
import torch

from bids_app.biotyping import Validator, size_and_place
from bids_app.biotyping.diagnostics import choice_curves
from bids_app.biotyping.profiler import LesionProfiler

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="needs a CUDA GPU"
)


def test_communities_norms_and_biotypes_equal_the_cpus(fit, strong):
    on_gpu = fit(n_frames=1200, device="cuda")
    np.testing.assert_array_equal(
        on_gpu.profiler.norms_.communities, strong.profiler.norms_.communities
    )
    np.testing.assert_allclose(
        on_gpu.biotyper.clusterer_.patches.means,
        strong.biotyper.clusterer_.patches.means,
        atol=1e-3,
    )
    np.testing.assert_array_equal(on_gpu.biotyper.labels_, strong.biotyper.labels_)


def test_adjusted_norms_equal_the_cpus(strong):
    covariates = np.random.default_rng(0).normal(size=(len(strong.controls), 2))
    cpu, gpu = (
        LesionProfiler(device=device).fit(strong.controls, covariates).norms_
        for device in ("cpu", "cuda")
    )
    for name, expected in vars(cpu).items():
        np.testing.assert_allclose(
            getattr(gpu, name), expected, atol=1e-4, err_msg=name
        )


def test_validation_equals_the_cpus(strong):
    arguments = strong.biotyper.clusterer_, size_and_place(strong.lesions), 5, 20, 200
    cpu, gpu = (
        Validator(*arguments, device=device).validate(strong.histology)
        for device in ("cpu", "cuda")
    )
    for model, expected in cpu.predictions.items():
        np.testing.assert_allclose(
            gpu.predictions[model].outputs, expected.outputs, atol=1e-8
        )
    np.testing.assert_allclose(gpu.null, cpu.null, atol=1e-8)


def test_the_k_means_check_equals_the_cpus(strong):
    model = strong.biotyper
    cpu, gpu = (
        choice_curves(model.clusterer_, model.labels_, 0, torch.device(device))
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu, cpu, atol=0.02)
