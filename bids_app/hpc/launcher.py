"""How a job starts the app's Python: the installed one, or the one in a Singularity
image.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import UsageError
from bids_app.hpc.shell import join, quote

# What tells the app its allocation and its GPU, and which --cleanenv would drop.
FORWARDED = (
    *(
        "SLURM_CPUS_PER_TASK",
        "SLURM_CPUS_ON_NODE",
        "SLURM_MEM_PER_NODE",
        "SLURM_MEM_PER_CPU",
    ),
    *(
        "CUDA_VISIBLE_DEVICES",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "TMPDIR",
    ),
)
# -P keeps a bids_app folder in the current directory from replacing the installed one.
PYTHON_OPTIONS = "-P -u"


@dataclass(frozen=True)
class Container:
    image: Path
    binds: Sequence[Path]
    read_only: Path

    def mounts(self) -> list[str]:
        """Each path under its own name, parents first so that they hide nothing."""
        return [
            _mount(path, read_only=path == self.read_only)
            for path in sorted({*self.binds, self.read_only})
        ]


def surrounding_image() -> Path | None:
    """The image that this process runs in, if any."""
    name = os.environ.get("APPTAINER_CONTAINER") or os.environ.get(
        "SINGULARITY_CONTAINER"
    )
    return Path(name) if name else None


def define_python(container: Container | None, *, gpu: bool = False) -> str:
    """Lines of bash after which "${python[@]}" is the app's Python."""
    if container is None:
        return f"python=({quote(sys.executable)} {PYTHON_OPTIONS})"
    return "\n".join(
        [
            "runtime=$(command -v apptainer || command -v singularity) ||",
            (
                "    { echo 'Error: neither apptainer nor singularity is on the PATH."
                " Load its module.' >&2; exit 1; }"
            ),
            f'python=("$runtime" exec --cleanenv{" --nv" if gpu else ""})',
            *(f"python+=({join(['--mount', mount])})" for mount in container.mounts()),
            'if [ -d "${TMPDIR:-}" ]; then python+=(--bind "$TMPDIR"); fi',
            f"python+=({quote(container.image)} env)",
            f"for name in {' '.join(FORWARDED)}; do",
            '    if [ -n "${!name+set}" ]; then python+=("$name=${!name}"); fi',
            "done",
            f"python+=(python {PYTHON_OPTIONS})",
        ]
    )


def _mount(path: Path, *, read_only: bool) -> str:
    """--mount reads a row of CSV, so unlike --bind it takes commas and colons."""
    if not str(path).isprintable():
        raise UsageError(
            f"Singularity cannot mount {str(path)!r}, which holds a control character."
            " Rename it."
        )
    escaped = str(path).replace('"', '""')
    return f'type=bind,"source={escaped}","destination={escaped}"' + (
        ",ro" if read_only else ""
    )
