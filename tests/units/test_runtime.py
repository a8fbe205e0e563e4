import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from bids_app.cli.call import parse_settings
from bids_app.errors import UsageError
from bids_app.runtime import device, limits, progress
from bids_app.runtime.device import choose_device


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "300000 100000",
                "job/step/cpu.max": "max 100000",
                "job/memory.max": 2**29,
            },
        ),
        (
            "4:memory:/job\n2:cpu,cpuacct:/job",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/job/cpu.cfs_quota_us": 350000,
                "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
                "memory/job/memory.limit_in_bytes": 2**29,
            },
        ),
    ],
)
def test_the_tightest_of_cgroup_and_slurm_limits_holds(
    tmp_path, monkeypatch, own, files
):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("os.environ", {})
    assert (limits.available_cpus(), limits.available_memory_mb()) == (3, 512)
    monkeypatch.setattr(
        "os.environ", {"SLURM_CPUS_PER_TASK": "2", "SLURM_MEM_PER_CPU": "100"}
    )
    assert (limits.available_cpus(), limits.available_memory_mb()) == (2, 200)


def test_options_take_hyphens_or_underscores_and_values_stay_as_typed():
    settings = parse_settings(
        [
            "a",
            "b",
            "group",
            "--participant_label",
            "sub-01",
            "02",
            "--site_column=scan_site",
        ]
    )
    assert (
        settings.selection.participants == ("01", "02")
        and settings.table.site_column == "scan_site"
    )


@pytest.mark.parametrize(
    "options",
    [
        ["--band-pass", "0.08", "0.01"],
        ["--fd-threshold", "nan"],
        ["--participant-label", "../x"],
        ["--recode", "a=b"],
    ],
)
def test_a_wrong_call_exits_with_2(fcbiotype, options):
    result = fcbiotype("a", "b", "participant", *options)
    assert result.status == 2 and options[0] in result.text


def test_help_imports_nothing_heavy():
    code = (
        "import sys, bids_app.cli.main; print({'numpy', 'nipype', 'torch', 'pandas'} &"
        " set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        == "set()"
    )


def test_auto_says_what_it_chose_and_an_absent_gpu_is_an_error(capfd):
    expected = "cuda" if torch.cuda.is_available() else "cpu"
    assert (
        choose_device("auto").type == expected
        and f"Device: {expected} (" in capfd.readouterr().err
    )
    with pytest.raises(UsageError, match="cuda:99 cannot be used"):
        choose_device("cuda:99")


def test_torch_compiles_no_kernel_in_the_app_or_in_an_image():
    code = (
        "import bids_app, torch._native.common_utils as native;"
        " print(native.check_native_jit_disabled())"
    )
    environment = {
        name: value for name, value in os.environ.items() if "NATIVE_JIT" not in name
    }
    assert (
        subprocess.check_output(
            [sys.executable, "-c", code], text=True, env=environment
        ).strip()
        == "True"
    )
    for recipe in ("Dockerfile", "Singularity.def"):
        assert (
            "TORCH_DISABLE_NATIVE_JIT=1"
            in (Path(__file__).parents[2] / recipe).read_text()
        )


def test_the_device_check_trains_through_the_product_that_needs_a_compiler():
    with torch.profiler.profile(record_shapes=True) as profile:
        assert device.rehearse_training(torch.device("cpu")) == pytest.approx(
            (4 * 0.5) ** 2
        )
    products = [
        event.input_shapes[:2]
        for event in profile.events()
        if event.name == "aten::bmm"
    ]
    assert [[2, 4, 1], [2, 1, 4]] in products


def test_a_gpu_that_cannot_train_is_passed_over_with_the_cause(monkeypatch, capfd):
    def fail(_):
        raise FileNotFoundError("Failed to find C compiler")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(device, "rehearse_training", fail)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    assert choose_device("auto").type == "cpu"
    assert "needs 7.5; install torch's cu126 build" in capfd.readouterr().err
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    assert choose_device("auto").type == "cpu"
    assert "Failed to find C compiler" in capfd.readouterr().err


def test_an_interruption_during_a_fork_is_not_lost():
    script = (
        "import os, signal\nfrom bids_app.cli.guard import guarded\nfrom"
        " bids_app.runtime.processes import"
        " run_apart\nos.register_at_fork(after_in_parent=lambda:"
        " signal.raise_signal(signal.SIGTERM))\nraise SystemExit(guarded(lambda:"
        " len(list(run_apart(abs, [1, 2], 1)))))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert result.returncode == 130 and "Traceback" not in result.stderr


def test_a_thread_limit_for_one_library_holds_for_all(monkeypatch):
    monkeypatch.setattr("os.environ", {"OMP_NUM_THREADS": "1"})
    limits.limit_threads(4)
    found = limits.os.environ
    assert found["MKL_NUM_THREADS"] == found["OPENBLAS_NUM_THREADS"] == "1"


def test_a_long_item_reports_its_steps(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    progress.report_step("unheard")
    for _ in progress.track([1], "Folds"):
        progress.report_step("epoch 3")
    assert capsys.readouterr().err.splitlines()[0] == "Folds: 0/1 (0 s), now epoch 3"
