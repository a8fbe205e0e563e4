from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bids_app.cohort.participants import load_participants
from bids_app.errors import InputError, UsageError
from bids_app.io.outputs import write_matrix
from bids_app.io.tables import read_table
from bids_app.settings import Recoding, TableOptions
from tests.builders import read

OPTIONS = TableOptions()
PEOPLE = ["sub-01", "sub-02", "sub-03", "sub-04"]
CLEAN = [
    ["participant_id", "diagnosis", "sex", "age"],
    ["sub-01", "control", "M", "10.5"],
    ["sub-02", "ADHD", "M", "n/a"],
    ["sub-03", "ADHD", "F", "12"],
    ["sub-04", "ADHD", "M", "9.25"],
]


def load(tmp_path, text, people=PEOPLE, **options):
    path = tmp_path / "participants.tsv"
    path.write_bytes(text.encode())
    return load_participants(path, people, replace(OPTIONS, **options))


def joined(rows, separator="\t", newline="\n"):
    return newline.join(separator.join(row) for row in rows) + newline


@given(
    separator=st.sampled_from("\t,;"),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    start=st.sampled_from(
        ["", "\ufeff", "Study table\n", "Exported 2024, by the clinic\n\n"]
    ),
    missing=st.sampled_from(["", "N/A", "NA", "-999", "-9999.0", "NaN"]),
    prefix=st.sampled_from(["sub-0", "0", "", "SUB-0", "sub-"]),
    cell=st.sampled_from(["{}", " {} ", '"{}"']),
    order=st.permutations(range(1, 5)),
    capitals=st.booleans(),
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(
    tmp_path, separator, newline, start, missing, prefix, cell, order, capitals
):
    header = [name.upper().replace("_", " ") if capitals else name for name in CLEAN[0]]
    rows = [
        [text.replace("sub-0", prefix).replace("n/a", missing) for text in row]
        for row in CLEAN
    ]
    rows[1][2] = "m"
    rows = [header, *(rows[number] for number in order), [""] * 4]
    text = joined(
        [[cell.format(text) for text in row] for row in rows], separator, newline
    )
    table = load(
        tmp_path, start + (text.replace(".", ",") if separator == ";" else text)
    )
    assert table.labels("diagnosis").tolist() == ["control", "ADHD", "ADHD", "ADHD"]
    covariates = table.covariates(["sex", "age"])
    assert covariates["sex"].tolist() == ["M", "M", "F", "M"]
    np.testing.assert_array_equal(covariates["age"], [10.5, np.nan, 12, 9.25])


def test_line_breaks_in_cells_and_odd_spellings_change_nothing(tmp_path):
    notes = ["notes", '"moved,\nthen ""slept""\n"', "5'10\"", '"plain"', ""]
    rows = [[row[0], note, *row[1:]] for row, note in zip(CLEAN, notes, strict=True)]
    rows[1][2], rows[2][2] = "Control.", "\uff21\uff24\uff28\uff24"
    table = load(tmp_path, joined(rows))
    assert table.labels("diagnosis").tolist() == ["Control.", "ADHD", "ADHD", "ADHD"]
    assert table.controls().tolist() == [
        True,
        False,
        False,
        False,
    ] and table.listed == set(PEOPLE)


@pytest.mark.parametrize(
    ("row", "people", "cause"),
    [
        (["sub-05", '"ADHD', "M", "3"], PEOPLE, "line 6: a quotation mark"),
        (["sub-02", "ADHD", "M", "3"], PEOPLE, "line 6: sub-02 is on line 3 too"),
        (["2", "ADHD", "M", "3"], PEOPLE, "line 6: 'sub-2' is ambiguous"),
        (
            ["5", "ADHD", "M", "3"],
            [*PEOPLE, "sub-05", "sub-005"],
            "ambiguous beside sub-05 and sub-005",
        ),
        (["", "ADHD", "M", "3"], PEOPLE, "line 6: the row has no participant_id"),
        (["sub-05", "ADHD", "M", "3", "4"], PEOPLE, "line 6: 5 values under 4"),
        (
            ["sub-05", "ADHD", "M", "adult"],
            [*PEOPLE, "sub-05"],
            "line 6: 'adult' in column 'age' is not a number",
        ),
        (
            ["sub-05", "ADHD", "M", "1,234"],
            [*PEOPLE, "sub-05"],
            "decimal comma or thousands",
        ),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_line(tmp_path, row, people, cause):
    with pytest.raises(InputError, match=rf"participants\.tsv.*{cause}"):
        load(tmp_path, joined([*CLEAN, row]), people).covariates(["age"])


def test_rows_without_data_and_data_without_rows(tmp_path):
    table = load(tmp_path, joined(CLEAN), ["sub-01", "sub-09"])
    assert table.listed == set(PEOPLE)
    assert table.labels("diagnosis").isna().tolist() == [False, True]
    with pytest.raises(UsageError, match=r"no column 'iq'.*diagnosis, sex, age"):
        table.labels("iq")


def test_the_positive_class_is_not_the_controls_else_the_rarer(tmp_path):
    table = load(tmp_path, joined(CLEAN))
    assert table.controls().tolist() == [True, False, False, False]
    assert (table.positive_class("diagnosis"), table.positive_class("sex")) == (
        "ADHD",
        "F",
    )
    assert (
        load(tmp_path, joined(CLEAN), positive_classes=(("Sex", "m"),)).positive_class(
            "sex"
        )
        == "M"
    )


def test_the_adhd200_phenotypes_as_published(shared):
    path = shared / "tables" / "adhd200_preprocessed_phenotypics.csv"
    expected = pd.read_csv(path, na_values=["N/A", -999])
    people = [f"sub-{number:07d}" for number in expected["ScanDir ID"]]
    found = load_participants(path, people, OPTIONS).covariates(["verbal_iq", "site"])
    np.testing.assert_array_equal(found["verbal_iq"], expected["Verbal IQ"])
    assert found["site"].tolist() == expected["Site"].astype(str).tolist()


def test_engel_classes_of_a_real_cohort_are_grouped(shared):
    path = shared / "tables" / "ds004199_participants.tsv"
    expected = read(path).set_index("participant_id")
    groups = (
        Recoding("latest_outcome", "free", ("ia", "IB")),
        Recoding("latest_outcome", "other", ("*",)),
    )
    table = load_participants(path, expected.index, replace(OPTIONS, recodings=groups))
    outcome = table.labels("latest_outcome")
    np.testing.assert_array_equal(
        outcome == "free", expected["latest_outcome"].isin(["IA", "IB"])
    )
    np.testing.assert_array_equal(outcome.isna(), expected["latest_outcome"].isna())
    np.testing.assert_array_equal(table.controls(), expected["group"] == "hc")


@given(arrays(np.float32, (4, 3), elements=st.floats(allow_infinity=False, width=32)))
def test_written_numbers_read_back_exactly(tmp_path, values):
    write_matrix(tmp_path / "a.tsv", values, ["a, b", 'c "d"', "null"], {})
    table = read_table(tmp_path / "a.tsv")
    assert table.header == ("a, b", 'c "d"', "null")
    np.testing.assert_array_equal(table.numbers().astype(np.float32), values)
    np.testing.assert_array_equal(read(tmp_path / "a.tsv").to_numpy(np.float32), values)
