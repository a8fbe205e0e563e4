"""architecture.md's new model, atlas and analysis, through the command."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest

from tests.builders import MNI, SHAPE, noise, one, read, write

PAGE = Path(__file__).resolve().parents[2] / "docs/architecture.md"


@pytest.fixture
def extended(monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    for file, row in zip(blocks[::2], blocks[1::2], strict=True):
        table, path = re.match(r"# A row of (\w+) in (.*)\.py", row).groups()
        names = dict(vars(importlib.import_module(path.replace("/", "."))))
        exec(file, names)
        ((key, value),) = eval(f"{{\n{row}}}", names).items()
        monkeypatch.setitem(names[table], key, value)


def test_each_takes_one_file_and_one_row(extended, tree, out, fcbiotype, tmp_path):
    people = [f"sub-{number}" for number in range(12)]
    for number, person in enumerate(people):
        common = noise(80, seed=99 + number) * (number % 2)
        tree.volume(f"{person}_task-rest", noise(*SHAPE, 80, seed=number) + common)
    table = {"participant_id": people, "diagnosis": ["control", "case"] * 6}
    write(table, tree.root / "participants.tsv")
    atlases = tmp_path / "own"
    atlases.mkdir()
    for path in tree.atlas().parent.glob("atlas-Quads_dseg.*"):
        path.rename(
            atlases / path.name.replace("atlas-Quads", f"space-{MNI}_atlas-Own")
        )
    call = [tree.root, out, "--atlases", "Own", "--atlas-dir", atlases]
    assert fcbiotype(*call[:2], "participant", *call[2:]).status == 0
    result = fcbiotype(*call[:2], "group", "--models", "strength", "--folds", 2)
    assert result.status == 0, result.text

    trained = out / "group/classification/target-diagnosis"
    assert read(trained / "summary.tsv").set_index("model").auc["strength"] == 1
    kept = [len(read(one(out / person, "*timeseries.tsv"))) for person in people]
    assert f"The study has {np.sum(kept)} frames." in result.text
    assert f"No one has under {min(kept)}." in (out / "group.html").read_text()
    assert "the credit, for the methods text" in (out / "logs/CITATION.md").read_text()

    scored = fcbiotype(out, tmp_path / "scored", "group", "--model", trained)
    assert scored.status == 0, scored.text
