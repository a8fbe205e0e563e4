"""Simulated acquisition: head motion, tissue signals, and parcel series painted into
noisy voxels.
"""

from dataclasses import dataclass

import numpy as np

from bids_app.signals.confounds import MOTION

HEAD_RADIUS_MM = 50
BASELINE, SIGNAL_SD, NOISE_SD = 1000.0, 10.0, 8.0
DUMMY_FRAMES = 2


@dataclass(frozen=True)
class Acquisition:
    confounds: dict[str, np.ndarray]  # fMRIPrep's columns
    # Frames x sources, each of which reaches every parcel with its own weight.
    artefacts: np.ndarray


def simulate_acquisition(frames: int, rng: np.random.Generator) -> Acquisition:
    """A head that drifts and now and then jerks.

    Position, tissue signals and jerks all leak into the signal.
    """
    steps = rng.normal(0, 0.02 * rng.lognormal(0, 0.3), (frames, 6))
    jerks = rng.random(frames) < 0.025
    steps[jerks] += rng.normal(0, 0.3, (jerks.sum(), 6))
    position = np.cumsum(steps, axis=0)
    displacement = np.concatenate([[np.nan], np.abs(steps[1:]).sum(axis=1)])
    tissue = np.apply_along_axis(
        np.convolve,
        0,
        rng.standard_normal((frames + 4, 2)),
        np.ones(5) / np.sqrt(5),
        "valid",
    )
    dummies = np.eye(frames, DUMMY_FRAMES)
    signals = dict(
        zip(MOTION, (position / ([1] * 3 + [HEAD_RADIUS_MM] * 3)).T, strict=True)
    )
    signals |= {"white_matter": 800 + 4 * tissue[:, 0], "csf": 1300 + 9 * tissue[:, 1]}
    signals["global_signal"] = (
        BASELINE + 3 * tissue.sum(axis=1) + rng.standard_normal(frames)
    )
    confounds = {"framewise_displacement": displacement}
    for name, values in signals.items():
        change = np.diff(values, prepend=np.nan)
        confounds |= {
            name: values,
            f"{name}_derivative1": change,
            f"{name}_power2": values**2,
            f"{name}_derivative1_power2": change**2,
        }
    confounds |= {
        f"non_steady_state_outlier{number:02d}": flags
        for number, flags in enumerate(dummies.T)
    }
    spikes = 6 * np.where(displacement > 0.5, displacement, 0) + 10 * dummies.sum(
        axis=1
    )
    return Acquisition(
        confounds,
        np.column_stack(
            [0.8 * (position - position.mean(axis=0)), 0.7 * tissue, spikes]
        ),
    )


def paint(
    series: np.ndarray,
    labels: np.ndarray,
    acquisition: Acquisition,
    rng: np.random.Generator,
) -> np.ndarray:
    """Frames x locations, from unit-variance frames x parcels.

    Locations labelled 0 get artefacts and noise alone.
    """
    weights = rng.normal(
        0.7, 0.4, (acquisition.artefacts.shape[1], series.shape[1] + 1)
    )
    parcels = BASELINE + SIGNAL_SD * (
        np.pad(series, ((0, 0), (1, 0))) + acquisition.artefacts @ weights
    )
    return np.asarray(
        parcels.astype(np.float32)[:, labels]
        + NOISE_SD * rng.standard_normal((len(series), len(labels)), dtype=np.float32)
    )
