"""Who is analysed: their series, their rows of the participant table, and their
lesions.
"""
