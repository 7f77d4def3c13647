"""Everything that needs bpy: reading scenes, writing Actions, and the interface."""
