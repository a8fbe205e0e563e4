"""What the pages' technical terms mean, and the models' names in words."""

import re

MODEL_TITLES = {
    "cgl-plus": "Graph model",
    "cgl-plus-graph": "Graph model, no linear part",
    "cgl-plus-covariates": "Graph model, no imaging",
    "cgl-plus-untrained": "Graph model, untrained encoder",
    "cgl-dgc": "Published graph network",
    "cgl-knn": "Published encoder, neighbour vote",
    "dgc": "Dynamic graph, no encoder",
    "population-gcn": "Fixed population graph",
    "knn": "Neighbour vote",
    "mlp": "Perceptron",
    "braingnn": "BrainGNN",
    "tangent": "Linear model",
    "covariates": "Covariates alone",
    "tangent-covariates": "Linear model with covariates",
    "site-motion": "Site and motion alone",
    "acquisition": "Scan settings alone",
    "pooled": "Pooled predictor",
    "clinical": "Clinical data alone",
    "biotype-informed": "One classifier a biotype",
    "naive": "Classifier without biotypes",
    "random-partition": "Random groups for biotypes",
    "size-place": "Lesion size and place alone",
}
# Each term's pattern, and its meaning.
TERMS = {
    "Parcel": (r"[Pp]arcels?", "One region of the brain atlas."),
    "Connectivity": (
        r"[Cc]onnect(?:ivity|ome|ions?)",
        (
            "The correlation between two parcels' signals is a connection, and all of"
            " them together are a person's connectome."
        ),
    ),
    "Held out": (
        r"[Hh]eld[- ]out|cross-validated",
        (
            "Each person is predicted by a model that was fitted without them. The"
            " cohort is cut into folds, and each fold is held out in turn."
        ),
    ),
    "AUC": (
        "AUC",
        (
            "How often a person of the positive class gets a higher score than a person"
            " of the other. Chance is 0.5, and 1 is perfect."
        ),
    ),
    "p": (
        r"p [=<]|p-values?",
        (
            "How often a result this strong would arise by chance, if there were"
            " nothing to find. Above 0.05, a result is not clear. That does not show"
            " there is none."
        ),
    ),
    "95% interval": (r"95% intervals?", "The range of values that fit the data."),
    "Family-wise": (
        r"[Ff]amily-wise|Holm",
        "Corrected for the number of tests, so that even one false finding is rare.",
    ),
    "False discovery rate (q)": (
        r"false discovery|q",
        "The share of findings at this level that is expected to be false.",
    ),
    "Covariate": (
        r"[Cc]ovariates?",
        "A column of the participant table, such as age, that a model is given.",
    ),
    "Baseline": (r"[Bb]aselines?", "A simple model that a better one must beat."),
    "Sensitivity, specificity": (
        r"Sensitivity",
        "The share of the positive class, and of the other, that is labelled rightly.",
    ),
    "Balanced accuracy": (
        r"[Bb]alanced accuracy",
        "The share of each class that is labelled rightly, averaged over the classes.",
    ),
    "r, R2, MAE": (
        r"r (?:=|was|of|is)|R2|MAE",
        (
            "The correlation of predicted with true values, the share of their variance"
            " that is predicted (0 is no better than the mean), and the mean absolute"
            " error."
        ),
    ),
    "Calibration": (
        r"[Cc]alibration",
        "Whether events that are given a probability of 70% happen 70% of the time.",
    ),
    "Tangent space": (
        r"tangent",
        "A way to turn connectomes into numbers that suits linear models.",
    ),
    "Encoder": (
        r"encoder",
        (
            "The part of a model that sums up a scan. It learns without labels, by"
            " matching two pieces of one person's scan (contrastive training)."
        ),
    ),
    "Population graph": (
        r"[Pp]opulation graph",
        "A network of people, in which those with like scans are linked.",
    ),
    "Cohen's d": (
        r"Cohen's d|Effect",
        "A difference in units of the SD between people.",
    ),
    "Framewise displacement (FD)": (
        r"FD|[Ff]ramewise displacement",
        "How far the head moved between two frames (volumes), in mm.",
    ),
    "Censored": (r"[Cc]ensored", "A frame that was left out, as for too much motion."),
    "Degrees of freedom": (
        r"Degrees of freedom",
        "About how many independent frames are left after filtering and denoising.",
    ),
    "Biotype": (
        r"[Bb]iotypes?",
        (
            "A kind of lesion tissue, defined by how its connectivity differs from"
            " controls'."
        ),
    ),
    "Patch": (r"[Pp]atch(?:es)?", "Neighbouring parcels of a lesion that are alike."),
    "Community": (
        r"[Cc]ommunit(?:y|ies)",
        "A set of parcels that work together, such as the visual network.",
    ),
    "Intra z, inter z": (
        r"[Ii]nt(?:ra|er)",
        (
            "Mean connectivity inside and outside a parcel's community, in SDs of the"
            " controls. Zero is usual, and a negative value is lowered."
        ),
    ),
    "Sham lesion": (
        r"[Ss]hams?",
        "A patient's mask placed on a healthy control, to show what chance gives.",
    ),
    "Deviation": (
        r"[Dd]eviat(?:ions?|es|ing)",
        "How far a parcel's connectivity is from the controls', in their SDs.",
    ),
    "Stability": (
        r"Jaccard|[Ss]tability",
        "How much of a group stays together when people are resampled, from 0 to 1.",
    ),
}


def model_title(name: str) -> str:
    return MODEL_TITLES.get(name, name)


def terms_in(text: str, explained: set[str]) -> dict[str, str]:
    """The meaning of each term in `text` that is not yet `explained`, as it then is."""
    found = {
        term: meaning
        for term, (pattern, meaning) in TERMS.items()
        if term not in explained and re.search(rf"(?<!\w)(?:{pattern})(?!\w)", text)
    }
    explained.update(found)
    return found
