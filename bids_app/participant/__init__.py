"""The participant level: jobs, their nipype workflows, and what they write."""
