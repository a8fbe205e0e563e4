"""A result is replaced whole, and nothing but its own files is ever touched."""

import json
import os
import shutil
import signal
import sys

import pytest

from bids_app.errors import InputError
from bids_app.io import renaming
from bids_app.io.files import write_text
from bids_app.results.places import Place
from bids_app.results.publishing import complete_interrupted, publishing, withdraw
from bids_app.results.records import Record, read_result
from bids_app.results.states import READ_WHOLE_BYTES, file_state, same_content
from bids_app.runtime.processes import run_apart
from tests.builders import contents

FILE_EVENTS = {
    "open",
    "os.rename",
    "os.remove",
    "os.rmdir",
    "os.mkdir",
    "os.link",
    "shutil.move",
    "ctypes.dlsym",
}
OLD = {
    "group/a/model": "old",
    "group/a/table": "old",
    "group/a/dropped": "old",
    "sub-1/map": "old",
    "sub-2/map": "old",
}
NEW = {
    "group/a/model": "new",
    "group/a/table": "new",
    "group/a/added": "new",
    "sub-1/map": "new",
    "sub-3/map": "new",
}
OWN = {
    "group/a/notes": "mine",
    "group/a/figures/plot": "mine",
    "sub-1/edits/map": "mine",
}


def publish(place, files, call):
    with publishing(place, Record("test", call=call)) as draft:
        for name, text in files.items():
            write_text(draft.place.root / name, text)


def visible(root):
    return {
        name: content.decode()
        for name, content in contents(root).items()
        if not name.startswith(".")
    }


def in_folder(files):
    return {name: text for name, text in files.items() if name.startswith("group/a/")}


def with_old_result(root, prefix=""):
    place = Place(root, "group/a", prefix)
    publish(place, OLD, "old")
    for name, text in OWN.items():
        write_text(root / name, text)
    return place


@pytest.mark.parametrize("way", ["exchange", "two renames", "shared folder"])
def test_a_kill_at_any_file_operation_leaves_the_old_result_or_the_new(
    tmp_path, monkeypatch, way
):
    if way == "two renames":
        monkeypatch.setattr(renaming, "_exchange", lambda *folders: False)
    endings = set()
    for moment in range(1, 1000):
        root = tmp_path / str(moment)
        place = with_old_result(root, "x_" if way == "shared folder" else "")

        def doomed(place, moments=iter(range(moment, 0, -1))):  # noqa: B008
            sys.addaudithook(
                lambda event, _: (
                    event in FILE_EVENTS
                    and next(moments) == 1
                    and os.kill(os.getpid(), 9)
                )
            )
            publish(place, NEW, "new")

        ((_, exit_code),) = run_apart(doomed, [place], 1)
        assert not {"old", "new"} <= set(visible(root).values())
        if way == "exchange":
            assert in_folder(visible(root)) in (
                in_folder(OLD | OWN),
                in_folder(NEW | OWN),
            )
        complete_interrupted(root)
        result = read_result(place)
        assert (
            visible(root) == {"old": OLD, "new": NEW}[result.record.call] | OWN
            and result.is_whole
        )
        endings.add(result.record.call)
        publish(place, NEW, "again")
        assert visible(root) == NEW | OWN
        assert [path.name for path in (root / ".fcbiotype").iterdir()] == ["lock"]
        if exit_code != -signal.SIGKILL:
            break
    assert exit_code == 0 and moment > 20 and endings == {"old", "new"}


def test_a_full_disk_leaves_the_old_result(tmp_path):
    place = with_old_result(tmp_path)
    with (
        pytest.raises(OSError, match="No space"),
        publishing(place, Record("test")) as draft,
    ):
        write_text(draft.place.path("model"), "new")
        raise OSError(28, "No space left on device")
    assert visible(tmp_path) == OLD | OWN


def test_a_file_in_the_way_that_no_record_lists_is_set_aside(tmp_path, capfd):
    place = with_old_result(tmp_path)
    write_text(tmp_path / "sub-3/map", "mine")
    publish(place, NEW, "new")
    assert visible(tmp_path) == NEW | OWN | {"logs/set-aside/new/sub-3/map": "mine"}
    assert "sub-3/map was in the way" in capfd.readouterr().err


def test_withdrawing_deletes_only_the_results_own_files_even_if_its_record_names_others(
    tmp_path,
):
    place = with_old_result(tmp_path / "out")
    write_text(tmp_path / "outside", "mine")
    record = json.loads(place.path("record.json").read_text())
    record["Files"] |= {"../../../outside": 4, str(tmp_path / "outside"): 4}
    place.path("record.json").write_text(json.dumps(record))
    withdraw(read_result(place))
    assert (
        visible(tmp_path / "out") == OWN
        and read_result(place) is None
        and (tmp_path / "outside").exists()
    )


def test_a_record_of_a_later_format_is_refused(tmp_path):
    place = with_old_result(tmp_path)
    place.path("record.json").write_text('{"FormatVersion": 3}')
    with pytest.raises(InputError, match="later fcbiotype"):
        read_result(place)


@pytest.mark.parametrize("name", ["mask.nii", "bold.nii.gz", "bold.nii"])
def test_a_files_state_follows_its_content_and_not_its_time(tmp_path, name):
    path, sample = tmp_path / name, name.startswith("bold")
    content = bytearray(2 * READ_WHOLE_BYTES)
    path.write_bytes(content)
    state, times = (
        file_state(path, sample=sample),
        (
            path.stat().st_atime_ns,
            path.stat().st_mtime_ns,
        ),
    )
    copy = shutil.copyfile(path, tmp_path / f"copy-{name}")
    assert same_content(state, file_state(copy, sample=sample))
    content[-5 if sample else 100_001] = 1
    copy.write_bytes(content)
    os.utime(copy, ns=times)
    assert not same_content(state, file_state(copy.replace(path), sample=sample))
