"""Whatever a user's text holds, it reaches a job as the same text."""

import csv
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bids_app.cli.call import parse_settings
from bids_app.cli.passthrough import as_arguments, given_app_options
from bids_app.cli.slurm_parser import build_slurm_parser
from bids_app.errors import UsageError
from bids_app.hpc.launcher import Container
from bids_app.hpc.shell import join

SYNTAX = st.sampled_from(
    [*" '\"\\$`%#!*?~;&|<>(){},:=-\n\r\té", "$(false)", "\n#SBATCH --hold"]
)
TEXT = st.lists(
    SYNTAX | st.characters(codec="utf-8", exclude_characters="\0"), max_size=12
).map("".join)


@given(st.lists(TEXT, min_size=1, max_size=20))
@example(["", "a\r\nb", "\n1", "\\x41\n", "'\n'", os.fsdecode(b"not utf-8: \xe9")])
def test_bash_reads_back_the_same_words_from_one_line(words):
    line = join(words)
    assert line.isprintable()
    printed = subprocess.run(
        ["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True
    ).stdout
    assert printed.split(b"\0")[:-1] == [os.fsencode(word) for word in words]


@given(TEXT.filter(str.isprintable))
def test_a_mount_is_one_row_of_csv(name):
    path = Path("/data", f"x{name}")
    (mount,) = Container(Path("app.sif"), [], read_only=path).mounts()
    assert next(csv.reader([mount])) == [
        "type=bind",
        f"source={path}",
        f"destination={path}",
        "ro",
    ]


def test_a_path_that_cannot_be_mounted_is_refused():
    with pytest.raises(UsageError, match="control character"):
        Container(Path("app.sif"), [], read_only=Path("/a\nb")).mounts()


@given(
    TEXT.filter(lambda text: text != "--"),
    st.lists(TEXT.filter(lambda text: text != "--"), max_size=3),
)
@example("-x", ["a", "--b_c"])
def test_options_passed_through_mean_what_they_meant(target, covariates):
    words = [f"--target={target}", *(f"--covariates={each}" for each in covariates)]
    words += ["--band-pass", "0", "0.1", "--no-reports", "-v", "-w", "/work"]
    parsed = build_slurm_parser().parse_args(["/in", "/out", *words])
    passed = as_arguments(given_app_options(parsed))
    assert parse_settings(["/in", "/out", "group", *passed]) == parse_settings(
        ["/in", "/out", "group", *words]
    )
