"""What a rig is: its limbs, chains and trees of joints, their roles, and the controls that drive them."""
