"""Asking the cluster for its limits."""

import re
import subprocess

DEFAULT_MAX_TASKS = 1000  # SLURM's own default allows 1001
TIMEOUT_SECONDS = 20


def max_array_tasks() -> int:
    """The most tasks that an array may have, or a safe guess where SLURM is out of
    reach, as it is in an image.
    """
    try:
        answer = subprocess.run(
            ["scontrol", "show", "config"],
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return DEFAULT_MAX_TASKS
    limits = re.findall(r"(?:MaxArraySize *= *|max_array_tasks=)(\d+)", answer.stdout)
    # 0 means no arrays, which sbatch will explain.
    return max(1, min([DEFAULT_MAX_TASKS, *map(int, limits)]))
