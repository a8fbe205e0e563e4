"""Our interfaces in a nipype workflow that a user has built."""

import numpy as np
from nilearn.signal import clean

from bids_app.participant.interfaces import (
    BandPass,
    Censor,
    Parcellate,
    RegressConfounds,
)
from bids_app.participant.nodes import Node, Workflow
from tests.builders import EIGHT, LABELS, MNI, SHAPE, confounds_table, noise, one


def test_a_workflow_with_a_node_of_ones_own_gives_nilearns_connectome(tree, tmp_path):
    from nipype.interfaces.utility import Function

    def correlate(series_files):
        import numpy as np

        return np.corrcoef(np.load(series_files[0]).T)

    bold = tree.volume()
    censor = Node(
        Censor(bold_files=bold, confounds_file=one(tree.root, "*confounds*")),
        name="censor",
    )
    parcellate = Node(
        Parcellate(bold_files=bold, atlases=str(tree.atlas()), space=MNI),
        name="parcellate",
    )
    band_pass = Node(BandPass(band_pass=(0.02, 0.1)), name="band_pass")
    regress = Node(RegressConfounds(), name="regress")
    own = Node(Function(["series_files"], ["connectome"], correlate), name="own")
    workflow = Workflow("mine", base_dir=tmp_path)
    series = ("series_files", "series_files")
    regressors = ("regressors_file", "regressors_file")
    workflow.connect(censor, "repetition_time", band_pass, "repetition_time")
    workflow.connect(
        [(censor, band_pass, [regressors]), (parcellate, band_pass, [series])]
    )
    workflow.connect(
        [(band_pass, regress, [series, regressors]), (regress, own, [series])]
    )
    (finished,) = [node for node in workflow.run().nodes if node.name == "own"]
    means = np.column_stack(
        [
            noise(*SHAPE, 120)[parcel == LABELS].mean(axis=0, dtype=float)
            for parcel in range(1, 5)
        ]
    )
    band = {"high_pass": 0.02, "low_pass": 0.1, "butterworth__order": 2}
    expected = clean(
        means, confounds=confounds_table(120)[EIGHT], t_r=2.0, standardize=None, **band
    )
    np.testing.assert_allclose(
        finished.result.outputs.connectome, np.corrcoef(expected.T), atol=1e-4
    )
