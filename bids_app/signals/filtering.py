"""Detrending and band-pass filtering around censored frames."""

from functools import cache

import numpy as np

from bids_app.errors import InputError

ORDER = 2


def check_band(band: tuple[float, float], repetition_time: float) -> None:
    nyquist = 0.5 / repetition_time
    if max(band) >= nyquist:
        raise InputError(
            f"a repetition time of {repetition_time:g} s resolves only frequencies"
            f" below {nyquist:.3g} Hz, so the band {band[0]:g} to {band[1]:g} Hz is"
            " impossible"
        )


def band_pass(
    signals: np.ndarray,
    keep: np.ndarray,
    repetition_time: float,
    band: tuple[float, float],
) -> np.ndarray:
    """Detrend and filter each column (zero-phase Butterworth, order 2), around the
    censored frames.

    Parameters
    ----------
    signals : ndarray of shape (frames, columns)
    keep : ndarray of bool, of shape (frames,)
        The other frames are trimmed at the ends and interpolated in between, so their
        values never matter.
    repetition_time : float
        In seconds.
    band : (float, float)
        The low and high edge, in Hz. An edge of 0 is off.

    Returns
    -------
    ndarray of shape (kept frames, columns)
    """
    keep = np.asarray(keep, dtype=bool)
    check_band(band, repetition_time)
    kept = np.flatnonzero(keep) - np.argmax(keep)
    filled = _detrend(_interpolate(signals[keep].astype(np.float64), kept))
    return (_butterworth(filled, repetition_time, *band) if any(band) else filled)[kept]


def outlasts_detrending(signals: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """For each column, whether it is more than a straight line at the kept frames."""
    return np.asarray(band_pass(signals, keep, 1.0, (0, 0)).any(axis=0))


def _interpolate(values: np.ndarray, frames: np.ndarray) -> np.ndarray:
    position = np.interp(np.arange(frames[-1] + 1), frames, np.arange(len(frames)))
    filled, gaps = values[position.astype(int)], np.flatnonzero(position % 1)
    after = values[position[gaps].astype(int) + 1]
    filled[gaps] += position[gaps, None] % 1 * (after - filled[gaps])
    return filled


def _detrend(values: np.ndarray) -> np.ndarray:
    time = np.arange(len(values)) - (len(values) - 1) / 2
    centred = values - values.mean(axis=0)
    rest = centred - np.outer(time, time @ centred / max(time @ time, 1e-12))
    # Of a constant or a trend only rounding is left, which regression would scale up.
    rounding = 1e-5 * np.ptp(values, axis=0) + 1e-12 * np.abs(values[0])
    rest[:, np.ptp(rest, axis=0) <= rounding] = 0
    return rest


def _butterworth(
    values: np.ndarray, repetition_time: float, low: float, high: float
) -> np.ndarray:
    # Half a second to import, which a call that filters nothing need not spend.
    from scipy import signal

    sections = _sections(repetition_time, low, high)
    padding = min(3 * (2 * len(sections) + 1), len(values) - 1)
    return np.asarray(signal.sosfiltfilt(sections, values, axis=0, padlen=padding))


@cache
def _sections(repetition_time: float, low: float, high: float) -> np.ndarray:
    from scipy import signal

    kind = "bandpass" if low and high else "highpass" if low else "lowpass"
    edges = [low, high] if low and high else low or high
    return signal.butter(ORDER, edges, kind, fs=1 / repetition_time, output="sos")
