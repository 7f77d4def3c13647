"""IK for a chain of any length, with limits.

Unlike the rest of the core, arrays here have their components first and their frames last: a vector
for each joint is `(3, joints, frames)`. Every numpy call then runs over contiguous memory, which is
several times faster for the many small products that an iteration takes.
"""
