"""Finds calls on which versions of the code disagree.

A call is a Python expression among the names of one file. `recording` writes down those that a
check makes, `varying` makes more of them, `versions` evaluates them in forks, and `exploring`
puts the three together.
"""
