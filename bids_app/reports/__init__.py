"""Figures and pages, drawn from written outputs."""
