"""What the user sees and presses: operators, panels and the overlay."""
