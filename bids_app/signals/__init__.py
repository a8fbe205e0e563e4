"""Arrays in, arrays out: parcellation, confounds, filtering, regression and
connectivity.
"""

from bids_app.signals.connectivity import fisher_connectome, pearson
from bids_app.signals.filtering import band_pass
from bids_app.signals.parcellate import parcellate
from bids_app.signals.regression import regress

__all__ = ["band_pass", "fisher_connectome", "parcellate", "pearson", "regress"]
