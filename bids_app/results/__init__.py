"""Results on disk: each published whole with a record of how it was made, and saved
models with their migrations.
"""
