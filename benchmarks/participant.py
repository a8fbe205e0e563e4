"""Time the whole participant command beside nilearn, and beside inflating the files
alone. All data are simulated.

    python benchmarks/participant.py SCRATCH_DIR [--cases volume small gifti cifti
    memory startup]

Each contender is a fresh process with the same number of workers, so imports count for
all of them.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import participant_inputs as inputs

HERE = Path(__file__).parent
FCBIOTYPE = str(Path(sys.executable).with_name("fcbiotype"))
PROCESSES = 2
# A new interpreter reports the largest of the command's processes, untainted by this
# one's memory.
PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True,"
    " capture_output=True);"
    " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
)


def seconds(command):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def peak_megabytes(command):
    return int(
        subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *map(str, command)])
    )


def ours(source, out):
    shutil.rmtree(out, ignore_errors=True)
    atlases = sorted(source.glob("atlases/*.dscalar.nii"))
    return [
        FCBIOTYPE,
        source,
        out,
        "participant",
        "--nprocs",
        PROCESSES,
        *(["--atlases", *atlases] if atlases else []),
    ]


def compare(title, source, out, repeats, rivals):
    times = {name: [] for name in ("fcbiotype", *rivals)}
    # In turn, so that a slow spell of the machine falls on all.
    for _ in range(repeats):
        times["fcbiotype"].append(seconds(ours(source, out)))
        for rival in rivals:
            times[rival].append(
                seconds(
                    [
                        sys.executable,
                        HERE / "participant_rivals.py",
                        rival,
                        source,
                        out,
                        PROCESSES,
                    ]
                )
            )
    medians = {name: statistics.median(values) for name, values in times.items()}
    figures = ", ".join(f"{name} {median:.2f} s" for name, median in medians.items())
    print(
        f"{title}: {figures}; {medians['nilearn'] / medians['fcbiotype']:.1f}x nilearn",
        flush=True,
    )


def memory(scratch):
    for title, source in [
        ("2 mm, 200 frames", inputs.volumes(scratch, 2, 200, runs=1)),
        (
            "2 mm, 2,000 frames",
            inputs.volumes(scratch, 2, 2000, runs=1, skull_stripped=True),
        ),
        (
            "1 mm, 100 frames",
            inputs.volumes(scratch, 1, 100, runs=1, skull_stripped=True),
        ),
        (
            "fsaverage GIFTI, 200 frames",
            inputs.gifti(scratch, "fsaverage", 200, runs=1),
        ),
        ("91k CIFTI, 2,000 frames", inputs.cifti(scratch, 2000, runs=1)),
    ]:
        print(
            f"Peak memory of a process, {title}:"
            f" {peak_megabytes(ours(source, scratch / 'out'))} MB",
            flush=True,
        )
    for frames in (200, 2000):
        source = inputs.volumes(scratch, 2, frames, runs=1, skull_stripped=True)
        start = time.perf_counter()
        peak = peak_megabytes([*ours(source, scratch / "out"), "--write-bold"])
        taken = time.perf_counter() - start
        print(f"With --write-bold, 2 mm, {frames} frames: {peak} MB, {taken:.0f} s")


def startup(scratch):
    print(
        "--help:"
        f" {statistics.median(seconds([FCBIOTYPE, '--help']) for _ in range(9)):.2f} s"
    )
    command = ours(inputs.volumes(scratch, 4, 150, runs=1), scratch / "out")
    seconds(command)
    print(
        "Rerun of a finished subject:"
        f" {statistics.median(seconds(command) for _ in range(5)):.2f} s"
    )


def main():
    cases = {
        "volume": (
            "8 runs of 97x115x97x200 float32",
            lambda scratch: inputs.volumes(scratch, 2, 200, runs=8),
        ),
        "small": (
            "1 run at 4 mm, 150 frames",
            lambda scratch: inputs.volumes(scratch, 4, 150, runs=1),
        ),
        "gifti": (
            "32 fsaverage5 runs, 400 frames",
            lambda scratch: inputs.gifti(scratch, "fsaverage5", 400, runs=32),
        ),
        "cifti": (
            "32 91k CIFTI runs, 400 frames",
            lambda scratch: inputs.cifti(scratch, 400, runs=32),
        ),
    }
    others = {"memory": memory, "startup": startup}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "scratch", type=Path, help="for about 5 GB of inputs, which are reused"
    )
    parser.add_argument(
        "--cases", nargs="+", choices=[*cases, *others], default=[*cases, *others]
    )
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    for case in given.cases:
        if case in others:
            others[case](given.scratch)
        else:
            title, make = cases[case]
            rivals = (
                ["nilearn", "inflate"] if case in ("volume", "small") else ["nilearn"]
            )
            compare(
                title, make(given.scratch), given.scratch / "out", given.repeats, rivals
            )


if __name__ == "__main__":
    main()
