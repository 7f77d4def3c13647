"""What touches the ground: judging a result against its input, with no help from the solver."""
