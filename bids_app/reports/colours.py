"""Colours that stay distinct under the common colour-vision deficiencies (Okabe and
Ito's).
"""

PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#F0E442",
    "#000000",
)
