"""A planted body meets the rest of its set: it rests on what it touches, and keeps out of all else."""
