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
# Paul Tol's muted scheme, so that a community is never taken for a biotype.
COMMUNITY_COLOURS = (
    "#332288",
    "#DDCC77",
    "#117733",
    "#882255",
    "#88CCEE",
    "#999933",
    "#AA4499",
    "#44AA99",
)
