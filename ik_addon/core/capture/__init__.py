"""What is wrong with a capture as it comes: which way is up, calibration poses, and flips."""
