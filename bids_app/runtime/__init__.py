"""What a job runs with: its device, CPU and memory limits, progress display and saved
models.
"""
