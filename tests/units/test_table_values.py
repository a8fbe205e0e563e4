"""Which column holds the ids, which tables are joined, and what their cells mean."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.cli.values import recoding
from bids_app.cohort.participants import load_participants
from bids_app.cohort.table_description import describe_table
from bids_app.errors import InputError
from bids_app.io.outputs import write_table
from bids_app.io.tables import read_table
from bids_app.reports.tables import read_output
from bids_app.settings import TableOptions
from tests.builders import write

PEOPLE = [f"sub-{number:02}" for number in range(1, 7)]
SITES = ["Zürich", "São Paulo", "Zürich", "Köln \u2013 Süd", "Montréal", "€"]


@pytest.fixture
def load(tmp_path):
    def call(*recodings, sessions=None, **columns):
        table = (
            columns
            if "ID" in columns or "participant_id" in columns
            else {"participant_id": PEOPLE, **columns}
        )
        path, options = (
            write(table, tmp_path / "participants.tsv"),
            TableOptions(tuple(map(recoding, recodings))),
        )
        return load_participants(path, PEOPLE, options, sessions, [tmp_path])

    return call


@given(order=st.permutations(PEOPLE))
def test_row_numbers_never_take_the_place_of_ids(load, order):
    table = load(ID=range(1, 7), scan=order, own=order[:])
    assert table.labels("own").tolist() == PEOPLE


def test_the_id_column_is_named_and_two_that_disagree_are_refused(load):
    table = load(ID=range(1, 7), bids=PEOPLE[::-1], twin=PEOPLE)
    assert describe_table(table, [], [])[0].endswith("with ids in 'bids'")
    with pytest.raises(InputError, match="'ID' and 'bids' both hold ids"):
        load(ID=[2, 1, 3, 4, 5, 6], bids=PEOPLE)


@pytest.mark.parametrize("form", ["xlsx", "utf-16", "cp1252", "utf-8"])
def test_spreadsheets_and_encodings_read_like_a_clean_table(tmp_path, form):
    table = pd.DataFrame(
        {"Subject": range(1, 7), "site": SITES, "age": [10.5, None, 3, 4, 5, 6]}
    )
    path = tmp_path / ("cohort.xlsx" if form == "xlsx" else "cohort.txt")
    if form == "xlsx":
        table.to_excel(path, index=False, startrow=2)
    else:
        table.to_csv(path, sep="\t", index=False, encoding=form)
    found = load_participants(path, PEOPLE, TableOptions())
    assert found.sites().tolist() == SITES
    np.testing.assert_array_equal(found.covariates(["age"]).age, table.age)


@given(
    text=st.text(st.characters(categories=["L", "Sm", "Sc"]), min_size=1, max_size=4)
)
def test_utf8_is_never_taken_for_another_encoding(tmp_path, text):
    (tmp_path / "table.tsv").write_text(f"id\tsite\n1\t{text}\n")
    assert read_table(tmp_path / "table.tsv").texts("site") == [text]


def test_rows_of_sessions_and_phenotypes_are_joined(load, tmp_path):
    sessions = {person: {"2"} for person in PEOPLE} | {"sub-01": {"1", "2"}}
    for number, person in enumerate(PEOPLE):
        write(
            {"session_id": ["ses-01", "ses-02"], "weight": [50, 60 + number]},
            tmp_path / person / f"{person}_sessions.tsv",
        )
    write(
        {"participant_id": PEOPLE[::-1], "iq": range(100, 106)},
        tmp_path / "phenotype/wais.tsv",
    )
    visits = {"participant_id": PEOPLE * 2, "session_id": ["ses-1"] * 6 + ["ses-2"] * 6}
    table = load(
        sessions=sessions, **visits, age=range(12), state=["ill"] * 6 + ["well"] * 6
    )
    assert table.covariates(["age", "weight", "iq"]).to_dict("list") == {
        "age": [3, 7, 8, 9, 10, 11],
        "weight": [55, 61, 62, 63, 64, 65],
        "iq": [105, 104, 103, 102, 101, 100],
    }
    with pytest.raises(InputError, match=r"sub-01 has 'ill'.*--session-label"):
        table.labels("state")


@pytest.mark.parametrize(
    ("ages", "expected", "said"),
    [
        ([20, 30, 40, 50, 60, "89+"], [20, 30, 40, 50, 60, 89], "89+ (1) read as 89"),
        (
            [20, 30, 40, 50, 60, 999],
            [20, 30, 40, 50, 60, np.nan],
            "999 (1) read as missing",
        ),
        (
            [920, 830, 740, 650, 560, 999],
            [920, 830, 740, 650, 560, 999],
            "numbers from 560 to 999",
        ),
        (
            ["20-25"] * 3 + ["26-30"] * 3,
            [22.5] * 3 + [28] * 3,
            "20-25 (3) read as 22.5",
        ),
        ([20, 30, *["Unknown"] * 4], [20, 30, *[np.nan] * 4], "4 missing"),
    ],
)
def test_numbers_stay_numbers_and_each_reading_is_stated(load, ages, expected, said):
    table = load(age=ages)
    np.testing.assert_array_equal(
        table.covariates(["age"]).age, np.array(expected, float)
    )
    assert said in describe_table(table, ["age"], ["age"])[1]


def test_the_advice_on_a_word_among_numbers_works(load):
    ages = [20, 30, 40, 50, 60, "adult"]
    with pytest.raises(InputError, match="--recode 'age:n/a=adult'"):
        load(age=ages).covariates(["age"])
    assert load("age:n/a=adult", age=ages).covariates(["age"]).age.sum() == 200
    assert load("age:other=adult", age=ages).covariates(["age"]).age.nunique() == 6


def test_a_minus_is_a_class_only_beside_a_plus(load):
    table = load(mri=list("++++--"), sex=list("FM-FM-"))
    assert (
        table.labels("mri").tolist() == list("++++--")
        and table.positive_class("mri") == "+"
    )
    assert table.labels("sex").isna().sum() == 2


@pytest.mark.parametrize(
    ("free", "expected"),
    [("IA,IB", "?ffn?n"), ("I", "ffff?n"), ("1a,1b,1c,1d", "ffff?n")],
)
def test_engel_classes_are_understood_and_never_guessed(load, free, expected):
    table = load(
        f"engel:f={free}",
        "engel:n=*",
        engel=["I", "1B", "Engel Ia", "IC", "pending", "IIIa"],
    )
    assert "".join(table.labels("engel").fillna("?")) == expected
    assert "pending (1) read as missing" in describe_table(table, ["engel"], [])[1]


def test_seizure_freedom_follows_each_scale_and_histology_is_no_scale(load):
    table = load(
        "histology:other=*",
        "histology:IIb=IIb",
        ilae=["1a", 1, 2, 3, 4, 6],
        outcome=["IA", "ID", "IIA", "IIB", "III", "IV"],
        histology=["IIb", "IIa", "Ia", "mMCD", "IIb", "IIa"],
    )
    for column, count in [("ilae", 3), ("outcome", 2)]:
        assert table.with_seizure_freedom(column).labels(column).tolist() == [
            "free"
        ] * count + ["not-free"] * (6 - count)
    assert table.labels("histology").value_counts().to_dict() == {"other": 4, "IIb": 2}


@pytest.mark.parametrize(
    ("control", "case"),
    [
        ("0", "1"),
        ("no", "yes"),
        ("False", "True"),
        *((name, "ASD") for name in ("TD", "CN", "CTRL", "normal", "Healthy Controls")),
    ],
)
def test_rare_controls_are_still_the_negative_class(load, control, case):
    assert load(diagnosis=[control] + [case] * 5).positive_class("diagnosis") == case


def test_a_formula_stays_text_in_a_spreadsheet_and_reads_back(tmp_path):
    labels = ["=1+1", "@SUM(1)", "+cmd", "-x", "-1.5", "+"]
    write_table(tmp_path / "out.tsv", {"label": labels}, {})
    assert (tmp_path / "out.tsv").read_text().split()[1:] == [
        "'=1+1",
        "'@SUM(1)",
        "'+cmd",
        "'-x",
        "-1.5",
        "+",
    ]
    assert (
        read_output(tmp_path, "out").label.tolist()
        == read_table(tmp_path / "out.tsv").texts("label")
        == labels
    )


def test_a_real_fcd_cohorts_outcomes(shared):
    path = shared / "tables/ds004199_participants.tsv"
    expected = pd.read_csv(path, sep="\t", index_col=0).latest_outcome.dropna()
    table = load_participants(
        path, expected.index, TableOptions()
    ).with_seizure_freedom("latest_outcome")
    assert (
        (table.labels("latest_outcome") == "free") == expected.str.fullmatch("I[A-D]?")
    ).all()
