"""A module for each command, with a function of the same name.

Each imports its job only when it runs, so that `--help` stays quick.
"""
