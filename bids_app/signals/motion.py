"""Head motion without breathing, which shifts the field and so mimics motion."""

from dataclasses import dataclass

import numpy as np

from bids_app.errors import InputError

HEAD_RADIUS_MM = 50.0  # fMRIPrep's
# Turns three translations in mm, and three rotations in radians, into mm.
TO_MM = np.repeat([1.0, HEAD_RADIUS_MM], 3)
BREATHS_A_MINUTE = (10, 60)  # from a slow adult's to a newborn's
SUGGESTED_HALF_WIDTH = 5


@dataclass(frozen=True)
class MotionFilter:
    """XCP-D's filters at its default order. Edges are in breaths a minute.

    With no `high` it is a low-pass filter, and otherwise a notch.
    """

    low: float
    high: float | None = None

    def apply(self, motion: np.ndarray, repetition_time: float) -> np.ndarray:
        """Filter frames x parameters, forwards and backwards."""
        from scipy import signal  # slow to import

        rate = 60 / repetition_time
        low, high = self._as_sampled(rate)
        # A band that ends at the Nyquist frequency has no other side to pass.
        if self.high is None or high >= rate / 2:
            terms = signal.butter(2, min(low, 0.499 * rate), fs=rate)
        else:
            centre = (low + high) / 2
            terms = signal.iirnotch(centre, centre / (high - low), fs=rate)
        padding = len(motion) - 1
        return signal.filtfilt(*terms, motion, 0, "constant", padding)

    def _as_sampled(self, rate: float) -> tuple[float, float]:
        """Frequencies above half the sampling rate fold back below it."""
        high = self.high or self.low
        folds = np.arange(np.ceil(2 * self.low / rate), 2 * high // rate + 1) * rate / 2
        edges = np.array([self.low, high, *folds])
        folded = np.abs(edges - rate * np.round(edges / rate))
        if folded.min() < 1e-6:
            raise InputError(
                f"at {rate:.3g} frames a minute, breathing at that same rate looks like"
                " slow drift, so the motion filter cannot remove it"
            )
        return float(folded.min()), float(folded.max())


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """Power's FD in mm, from frames x (3 translations, 3 rotations).

    The first is NaN.
    """
    return np.r_[np.nan, np.abs(np.diff(motion * TO_MM, axis=0)).sum(axis=1)]


def breathing_filter(motion: np.ndarray, repetition_time: float) -> MotionFilter | None:
    """A notch around the rate of breathing, if most of the motion is at that rate."""
    steps = np.diff(motion * TO_MM, axis=0)
    power = np.square(np.abs(np.fft.rfft(steps, axis=0))).sum(axis=1)
    rates = 60 * np.fft.rfftfreq(len(steps), repetition_time)
    peak = round(rates[power.argmax()])
    low, high = peak - SUGGESTED_HALF_WIDTH, peak + SUGGESTED_HALF_WIDTH
    in_band = (rates >= low) & (rates <= high)
    # The steps of any jerky motion lean to high rates, so the band must stand out.
    stands_out = power[in_band].sum() > power.sum() * max(0.6, 2.5 * in_band.mean())
    is_breathing = BREATHS_A_MINUTE[0] <= peak <= BREATHS_A_MINUTE[1]
    return MotionFilter(low, high) if stands_out and is_breathing else None
