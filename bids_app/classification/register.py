"""Recognising the runs that a model was trained on, without keeping anything of them.

A Bloom filter: each run sets a few bits, chosen by a hash of some of its values.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bids_app.classification.sample import Scan

# Of several keys, one survives the rounding of a file that was saved again.
_KEYS_A_RUN = 3
_VALUES_A_KEY = 12
_STEP_SD = 0.05
_BITS_A_KEY = 64  # under one false match in ten million
_FEWEST_BITS = 2**15


def register_of(scans: Sequence[Scan]) -> NDArray[np.uint8]:
    hashes = np.concatenate([_hashes(scan) for scan in scans])
    size = max(_FEWEST_BITS, 1 << (_BITS_A_KEY * len(hashes)).bit_length())
    bits = np.zeros(size, bool)
    bits[hashes % size] = True
    return np.packbits(bits)


def are_registered(scans: Sequence[Scan], register: NDArray) -> NDArray[np.bool_]:
    bits = np.unpackbits(register)
    return np.array(
        [bits[_hashes(scan) % len(bits)].all(axis=1).any() for scan in scans], bool
    )


def _hashes(scan: Scan) -> NDArray[np.uint32]:
    """Keys x 8."""
    if "hashes" not in scan.memo:
        digests = b"".join(key for run in scan.runs for key in _keys(run))
        scan.memo["hashes"] = np.frombuffer(digests, "<u4").reshape(-1, 8)
    return scan.memo["hashes"]


def _keys(run: NDArray) -> list[bytes]:
    frames = run[np.linspace(0, len(run) - 1, _VALUES_A_KEY).astype(int)]
    usable = np.flatnonzero(np.ptp(frames, axis=0) > 0)
    chosen = frames[:, usable[:: max(1, len(usable) // _KEYS_A_RUN)][:_KEYS_A_RUN]]
    scores = (chosen - chosen.mean(axis=0)) / chosen.std(axis=0)
    rounded = np.round(scores.T / _STEP_SD).astype("<i2", order="C")
    return [hashlib.sha256(key.tobytes()).digest() for key in rounded]
