"""Each format-N folder holds models and one simulated person as that format stored them. Never write one again."""

from pathlib import Path

import pandas as pd
import pytest

from bids_app.runtime.saved import FORMAT_VERSION, KINDS
from tests.builders import read


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_scores_as_it_did_when_it_was_saved(fcbiotype, out, version, kind):
    stored = Path(__file__).with_name(f"format-{version}")
    assert fcbiotype(stored / "person", out, "group", "--model", stored / kind).status == 0
    found = read(out / "group" / "scores" / kind / "predictions.tsv")
    pd.testing.assert_frame_equal(found, read(stored / kind / "predictions.tsv"), atol=1e-3)
