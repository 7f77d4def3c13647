"""Differential IK for a whole skeleton. As in `chain`, arrays have their components first and their frames last."""
