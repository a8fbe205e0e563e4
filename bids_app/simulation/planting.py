"""Lesions planted in real people's series, so that all else about them is real."""

import numpy as np

from bids_app.signals.connectivity import standardise

# In the order of `BIOTYPES`.
DISCONNECTED, DETACHED, COUPLED = range(3)
_REVERSAL = 0.4


def plant_in_scan(
    series: np.ndarray,
    parcels: np.ndarray,
    biotype: int,
    communities: np.ndarray,
    rng: np.random.Generator,
    strength: float = 1.0,
) -> np.ndarray:
    """A copy of `series` (frames x parcels) with a lesion in `parcels`.

    At full strength, a disconnected parcel keeps its spectrum and gets random phases. A
    detached one loses, and slightly reverses, what its community has apart from the
    whole brain. A coupled one gains the signals of both.
    """
    series = standardise(series)
    planted, brain = series.copy(), standardise(np.nanmean(series, axis=1))
    for parcel in parcels:
        own, members = series[:, parcel], communities == communities[parcel]
        community = standardise(np.nanmean(series[:, members], axis=1))
        apart = standardise(community - brain * np.mean(community * brain))
        if biotype == DISCONNECTED:
            spectrum = np.fft.rfft(own)
            phases = np.exp(2j * np.pi * rng.random(len(spectrum)))
            changed = standardise(np.fft.irfft(spectrum * phases, len(own)))
        elif biotype == DETACHED:
            changed = own - (np.mean(own * apart) + _REVERSAL) * apart
        else:
            changed = own + community + brain
        planted[:, parcel] = standardise(own + strength * (changed - own))
    return planted
