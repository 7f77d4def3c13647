"""A body against itself: limbs stay out of it, and hands keep touching it and each other."""
