"""Arrays in, arrays out: parcellation, confounds, filtering, regression and connectivity."""
