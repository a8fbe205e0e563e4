"""Reruns, kills, and jobs side by side."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bids_app.io import files
from bids_app.participant.interfaces import Parcellate
from bids_app.runtime.processes import run_apart
from tests.builders import PARCELS, SHAPE, Tree, contents, noise, one, series_in, write


def test_finished_work_is_reused_only_while_inputs_settings_and_outputs_match(
    tree, participant, out
):
    tree.volume()
    participant()
    first, written = contents(out), one(out, "*_relmat.tsv").stat().st_mtime_ns
    assert (
        "1 skipped" in participant().text
        and one(out, "*_relmat.tsv").stat().st_mtime_ns == written
    )
    one(out, "*_relmat.tsv").unlink()
    assert "1 run(s) done" in participant().text and contents(out) == first
    assert "1 run(s) done" in participant("--confounds", "9P").text
    tree.volume(data=noise(*SHAPE, 120, seed=1))
    assert "1 run(s) done" in participant("--confounds", "9P").text


def test_a_kill_during_any_write_leaves_whole_files_and_a_rerun_mends_it(
    tree, participant, tmp_path, monkeypatch
):
    tree.volume()
    participant()
    clean = contents(tmp_path / "out")
    write_bytes = Path.write_bytes
    for name in clean.keys() - {".fcbiotype/lock"}:
        folder = tmp_path / f"killed-{len(list(tmp_path.iterdir()))}"

        def die_half_way(path, content, name=name):
            if not path.name.startswith(f".{Path(name).name}."):
                return write_bytes(path, content)
            write_bytes(path, content[: len(content) // 2])
            os.killpg(0, signal.SIGKILL)

        def doomed(folder):
            os.setsid()
            monkeypatch.setattr(Path, "write_bytes", die_half_way)
            participant("-w", tmp_path / "work", output=folder)

        assert [code for _, code in run_apart(doomed, [folder], 1)] == [-signal.SIGKILL]
        assert participant(output=folder).status == 0
        assert contents(folder) == clean, name


def test_jobs_writing_one_folder_at_once_lose_nothing(tree, participant, tmp_path, out):
    for number in range(4):
        tree.volume(f"sub-{number}_task-rest", noise(*SHAPE, 120, seed=number))
    participant(output=tmp_path / "clean")

    def job(number):
        sys.exit(
            participant(
                "--participant-label", number % 4, "-w", tmp_path / "work"
            ).status
        )

    assert [code for _, code in run_apart(job, range(8), 8)] == [0] * 8
    assert contents(out) == contents(tmp_path / "clean")


def test_a_worker_killed_for_memory_is_named_and_the_rest_finish(
    tree, participant, out, monkeypatch
):
    doomed = tree.volume("sub-01_task-rest")
    tree.volume("sub-02_task-rest")

    parcellate = Parcellate.outputs

    def outputs(interface, given):
        return (
            os.kill(os.getpid(), signal.SIGKILL)
            if str(doomed) in given.bold_files
            else parcellate(interface, given)
        )

    monkeypatch.setattr(Parcellate, "outputs", outputs)
    result = participant()
    assert (
        result.status == 1
        and f"{doomed} was killed, most likely for lack of memory" in result.text
    )
    assert one(out, "*_relmat.tsv").name.startswith("sub-02")


@pytest.mark.parametrize(
    "plugin", ["plugin: Linear", "plugin: MultiProc\nplugin_args: {n_procs: 2}"]
)
def test_plugins_run_the_same_nodes_to_the_same_result(
    tree, participant, tmp_path, out, plugin
):
    tree.volume()
    tree.volume("sub-02_task-rest").write_bytes(b"broken")
    participant(output=tmp_path / "default")
    (tmp_path / "plugin.yml").write_text(plugin)
    result = participant(
        "--use-plugin", tmp_path / "plugin.yml", "-w", tmp_path / "work"
    )
    assert result.status == 1 and "bold.nii.gz is damaged" in result.text
    assert contents(out) == contents(tmp_path / "default")
    ran = {path.parent.name for path in (tmp_path / "work").rglob("result_*.pklz")}
    assert {"parcellate", "band_pass", "regress_confounds"} <= ran


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    files.write_text(tmp_path / "a.tsv", "old")

    def fill(path, content):
        path.write_text("ha")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(ValueError, match=r"a\.tsv cannot be written: No space"):
        files.write_text(tmp_path / "a.tsv", "new")
    assert contents(tmp_path) == {"a.tsv": b"old"}


def test_odd_paths_and_markup_in_labels_stay_text(fcbiotype, tmp_path):
    tree, out = (
        Tree(tmp_path / "étude [1] a.tsv" / "my data"),
        tmp_path / "résultats $x [2].json",
    )
    data = noise(*SHAPE, 120)
    data[:4, :3] = 0
    tree.volume(data=data)
    atlas, names = tree.atlas(), ['<script>alert("x")</script>', *PARCELS[1:]]
    write(
        {"index": [1, 2, 3, 4], "name": names}, atlas.with_name("atlas-Quads_dseg.tsv")
    )
    assert fcbiotype(tree.root, out, "participant", "--atlases", atlas).status == 0
    assert list(series_in(out)) == names
    page = (out / "sub-01.html").read_text()
    assert (
        "&lt;script&gt;" in page
        and "<script" not in page
        and not re.search(r'(src|href)="(?!data:|#)', page)
    )
    (out / "sub-01.html").unlink()
    assert fcbiotype(tree.root, out, "participant", "--reports-only").status == 0
    assert (out / "sub-01.html").read_text() == page


LOCKED_DOWN = """
import os, pwd, sys

def refuse(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event == "os.mkdir") and str(arguments[0]).startswith(sys.argv[1]):
        os._exit(99)
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(99)

sys.addaudithook(refuse)
pwd.getpwuid = lambda uid: {}[uid]
from bids_app.cli.main import main
sys.exit(main())
"""


def test_no_home_no_user_name_no_network_and_no_write_to_the_input(tree, out):
    tree.brain()
    result = subprocess.run(
        [sys.executable, "-c", LOCKED_DOWN, tree.root, out, "participant"],
        env={
            name: value
            for name, value in os.environ.items()
            if name not in ("HOME", "USER", "LOGNAME")
        },
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert series_in(out, "*AAL1000*").shape == (90, 1000)
