"""Every call leaves a TOML file that repeats it."""

import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.cli.call import parse_settings
from tests.builders import contents, one, sidecar

TEXT = st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8
).filter(lambda text: text != "--")
OPTIONS = st.one_of(
    TEXT.map(lambda text: [f"--target={text}"]),
    TEXT.map(lambda text: [f"--covariates={text}"]),
    st.floats(0, 9).map(lambda value: ["--fd-threshold", str(value)]),
    st.sampled_from(
        [
            ["--participant_label", "01", "sub-002"],
            ["--band-pass", "0", "0.1"],
            ["--dummy-scans", "auto"],
            ["--recode", "engel:free=IA,IB", "engel:not free=*"],
            ["--controls", "group=0"],
            ["--no-reports", "-v"],
            ["--n-cpus", "1"],
        ]
    ),
)


@given(st.lists(OPTIONS, max_size=6))
def test_a_calls_file_gives_the_same_settings(tmp_path, options):
    first = parse_settings(
        ["/in", "/out", "group", *(word for option in options for word in option)]
    )
    (tmp_path / "call.toml").write_text(first.call.config)
    again = parse_settings(["--config-file", str(tmp_path / "call.toml")])
    assert again == first and again.call.given == first.call.given


def test_both_levels_are_replayed_from_another_folder(
    make_study, fcbiotype, tmp_path, monkeypatch
):
    study = make_study(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert (
        fcbiotype(
            "fmriprep",
            "out",
            "participant",
            "--atlases",
            study.tree.atlas().name,
            "--confounds",
            "9P",
        ).status
        == 0
    )
    assert study.group("--random-seed", 3).status == 0
    monkeypatch.chdir("/")
    for level in ("participant", "group"):
        config = one(study.out / "logs", f"*_{level}_*.toml")
        assert (
            fcbiotype(
                study.root, tmp_path / "again", level, "--config-file", config
            ).status
            == 0
        )
    assert contents(tmp_path / "again") == contents(study.out)
    record = sidecar(study.result / "record.json")
    assert (
        f"{record['Call']}.toml" == config.name and "--random-seed" in record["Command"]
    )
    assert (
        record["Settings"]["seed"]
        == tomllib.loads(config.read_text())["random-seed"]
        == 3
    )
    assert {*record["Files"], "record.json"} == {
        path.name for path in study.result.iterdir()
    }
    assert "Reusing" in fcbiotype("--config-file", config).text
    assert "Reusing" not in fcbiotype("--config-file", config, "--random-seed", 4).text
    assert len(list(study.out.glob("logs/*.toml"))) == 4


def test_the_command_line_replaces_a_list_in_the_file(tmp_path):
    (path := tmp_path / "call.toml").write_text(
        '\ufeffCovariates = ["age", "sex"]\r\nno_reports = false\nfolds = "3"'
    )
    settings = parse_settings(
        ["a", "b", "group", "--config-file", str(path), "--covariates", "iq"]
    )
    assert (settings.covariates, settings.reports, settings.folds) == (("iq",), True, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("folds = ", "not valid TOML"),
        ("flods = 3", "'flods' is not an option"),
        ("folds = 1", "2 or more"),
        ("folds = [2, 3]", "takes one value"),
        ('no-reports = "yes"', "true or false"),
        (None, "does not exist"),
    ],
)
def test_a_faulty_file_is_a_wrong_call(fcbiotype, tmp_path, text, cause):
    if text:
        (tmp_path / "call.toml").write_text(text)
    result = fcbiotype("a", "b", "group", "--config-file", tmp_path / "call.toml")
    assert result.status == 2 and cause in result.text


def test_arguments_from_a_file_are_recorded_as_if_typed(tmp_path, capsys):
    ids = tmp_path / "ids.txt"
    ids.write_text("sub-01\r\n\r\n02  # moved a lot\r\n", encoding="utf-8-sig")
    call = ["in", "out", "group", "--participant-label"]
    from_file = parse_settings([*call, f"@{ids}"])
    assert from_file.selection.participants == ("01", "02")
    typed = parse_settings([*call, "sub-01", "02"])
    assert from_file.call.config == typed.call.config
    with pytest.raises(SystemExit):
        parse_settings([*call, f"@{ids}.gone"])
    assert "ids.txt.gone does not exist" in capsys.readouterr().err


def test_flags_of_fmriprep_and_xcp_d_work_or_point_to_ours(capsys):
    call = ["in", "out", "participant"]
    theirs = [
        "--task_id",
        "rest",
        "--nuisance-regressors=36P",
        "--mem",
        "16GB",
        "--notrack",
    ]
    ours = ["--task", "rest", "--confounds", "36P", "--mem-mb", "16000"]
    assert parse_settings([*call, *theirs]) == parse_settings([*call, *ours])
    for flag, instead in [
        ("--mem-gb", "--mem-mb 16G"),
        ("--omp-nthreads", "--nprocs limits"),
    ]:
        with pytest.raises(SystemExit):
            parse_settings([*call, flag, "4"])
        assert instead in capsys.readouterr().err
