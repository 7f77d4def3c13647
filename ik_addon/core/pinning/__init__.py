"""A part that an animator has pinned: where it goes, and how the body gets it there."""
