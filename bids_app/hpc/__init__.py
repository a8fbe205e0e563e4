"""SLURM job scripts, and the containers that they start."""
