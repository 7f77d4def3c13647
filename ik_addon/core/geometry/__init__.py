"""What a body can touch, and how far points are from it. It knows no bones or contacts."""
