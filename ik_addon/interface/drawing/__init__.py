"""What the sidebar shows: the stack, its entries, and rows derived from their settings."""
