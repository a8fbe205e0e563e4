"""The commands: arguments become frozen settings, and heavy imports wait until after
parsing.
"""
