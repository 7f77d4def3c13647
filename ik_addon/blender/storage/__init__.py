"""What IK Stack keeps in a .blend: the stack, the preview's helper, and the marks on what it made."""
