"""Classification of people from their parcel time series: graph encoders, population graphs and baselines."""
