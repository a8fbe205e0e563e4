"""Classifying people: inputs, the run, its tables, its text and its part of the
page.
"""
