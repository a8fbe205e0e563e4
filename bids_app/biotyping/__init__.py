"""Connectivity biotypes of focal cortical dysplasia, and prediction from them. Arrays in, arrays out."""
