"""How well the deviation maps of a temporal lobe epilepsy cohort give the operated
side.

python -m benchmarks.operated_side FOLDER RESULTS

FOLDER has participants.tsv with `lesion_side`, and lesions.tsv with the temporal
parcels, whose names end in L or R. Nothing is trained.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path)
    given = parser.parse_args()
    people = pd.read_csv(given.folder / "participants.tsv", sep="\t", index_col=0)
    temporal = pd.read_csv(given.folder / "lesions.tsv", sep="\t").parcel
    parcels = pd.read_csv(given.results / "deviations.tsv", sep="\t")
    parcels = parcels[parcels.parcel.isin(temporal)]
    parcels["side"] = parcels.parcel.str[-1]
    parcels["lowered z"] = -(parcels.intra_z + parcels.inter_z) / 2
    for measure in ("lowered z", "deviation"):
        sides = parcels.pivot_table(measure, "participant_id", "side")
        is_left = people.lesion_side[sides.index] == "L"
        print(f"{measure}: AUC {roc_auc_score(is_left, sides.L - sides.R):.3f}")


if __name__ == "__main__":
    main()
