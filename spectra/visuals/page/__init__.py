"""The page of `spectra report`.

A module for each kind of section reduces a result to a bounded piece of JSON, which is the same on
every rank. `document` wraps the pieces in the scripts of `assets`, and those draw them.
"""
