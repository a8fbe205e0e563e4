import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from bids_app import load_model, load_outputs, save_model
from bids_app.classification import Sample, Scan, TangentFeatures, make_model
from bids_app.classification.models import whole_models
from bids_app.errors import InputError
from bids_app.estimators import from_state, to_state
from bids_app.evaluation import auc
from bids_app.results.models import SavedModel, read_model, write_model
from bids_app.simulation.case_control import simulate_case_control
from tests.builders import read


@pytest.fixture(scope="module")
def people():
    made = simulate_case_control(65, parcels=12, frames=72, effect=1.0)
    scans = [
        Scan([runs[0] * np.geomspace(1, 3 + number % 3, 12, dtype="f4")])
        for number, runs in enumerate(made.runs)
    ]
    sample = Sample(scans, made.covariates, made.sites)
    return sample[:60], np.array(["well", "ill"])[made.labels[:60]], sample[60:]


def saved(folder, state):
    write_model(folder, SavedModel("classification", {}, (), state, {}))
    return folder


def edited(folder, edit):
    description = json.loads((folder / "model.json").read_text())
    edit(description)
    (folder / "model.json").write_text(json.dumps(description))
    return folder


@pytest.mark.parametrize("name", whole_models())
def test_a_loaded_model_scores_a_person_the_same_alone_or_in_a_batch(
    people, tmp_path, name
):
    train, labels, new = people
    model = make_model(name, epochs=2).fit(train, labels)
    loaded = load_model(saved(tmp_path, to_state(model)))
    assert_allclose(
        np.concatenate([loaded.predict_proba(new[row]) for row in range(5)]),
        model.predict_proba(new),
        atol=1e-6,
    )
    assert loaded.predict(new).tolist() == model.predict(new).tolist()
    assert type(model.classifier_).__name__ not in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize(
    ("name", "step", "constant", "value"),
    [
        ("cgl-plus", "encoder", "amplitude_limit", 0.1),
        ("cgl-plus", "connectivity", "shrinkage", 0.9),
        ("cgl-plus", "encoder", "graph_sharpness", 30.0),
        ("cgl-plus", "covariates", "steepness", 0.3),
        ("covariates", "covariates", "limit", 0.1),
        ("cgl-dgc", "encoder", "windows", 2),
        ("cgl-dgc", "encoder", "kept_share", 0.8),
        ("cgl-dgc", "classifier", "neighbours", 3),
        ("knn", "classifier", "neighbours", 3),
    ],
)
def test_the_files_constants_decide_the_score_and_none_may_be_missing(
    people, tmp_path, name, step, constant, value
):
    train, labels, new = people
    model = make_model(name, epochs=2).fit(train, labels)
    saved(tmp_path, to_state(model))
    edited(
        tmp_path,
        lambda content: content["State"]["Fitted"][step]["Constants"].update(
            {constant: value}
        ),
    )
    assert (
        np.abs(load_model(tmp_path).predict_proba(new) - model.predict_proba(new)).max()
        > 1e-7
    )
    edited(
        tmp_path,
        lambda content: content["State"]["Fitted"][step]["Constants"].pop(constant),
    )
    with pytest.raises(InputError, match=f"damaged.*{constant}"):
        load_model(tmp_path)


class Doubled(TangentFeatures):
    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"classifier": LogisticRegression()}, "LogisticRegression cannot be saved"),
        ({"connectivity": Doubled()}, "Doubled cannot be saved"),
        ({"connectivity__shrinkage": range(1, 3)}, "shrinkage is a range"),
    ],
)
def test_what_cannot_be_saved_is_an_error(people, tmp_path, change, cause):
    model = make_model("tangent").set_params(**change).fit(*people[:2])
    with pytest.raises(InputError, match=cause):
        saved(tmp_path, to_state(model))
    assert not list(tmp_path.iterdir())


def test_damage_foreign_ids_and_later_formats_are_refused(tmp_path):
    saved(
        tmp_path,
        {"Id": "Popen", "weights": np.arange(6.0).reshape(2, 3).T, "score": -np.inf},
    )
    state = read_model(tmp_path).state
    assert (
        state["weights"].tolist() == [[0, 3], [1, 4], [2, 5]]
        and state["score"] == -np.inf
    )
    with pytest.raises(ValueError, match="no estimator has the id"):
        from_state(state)
    (tmp_path / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        read_model(tmp_path)
    with pytest.raises(InputError, match="format version 3"):
        read_model(edited(tmp_path, lambda content: content.update(FormatVersion=3)))


def test_models_pass_between_the_command_and_python(study, tmp_path):
    study.group()
    outputs, scores = (
        load_outputs(study.out, bids_dir=study.root),
        study.out / "group/scores/classification",
    )
    labels, model = outputs.labels("diagnosis"), load_model(study.result)
    probabilities = model.predict_proba(outputs.sample_for(model))
    study.group("--model", study.result)
    assert (
        model.classes_.tolist() == ["case", "control"]
        and auc(labels, probabilities) > 0.5
    )
    assert_allclose(
        read(scores / "predictions.tsv").probability, probabilities[:, 0], atol=1e-6
    )
    own = make_model("knn").fit(outputs.sample(), labels)
    save_model(own, tmp_path / "own", outputs, "diagnosis")
    assert study.group("--model", tmp_path / "own").status == 0
    assert_allclose(
        read(scores / "predictions.tsv").probability,
        own.predict_proba(outputs.sample())[:, 0],
    )
    with pytest.raises(InputError, match="save_model did not write"):
        save_model(own, study.result, outputs, "diagnosis")
