"""What a camera sees: its lens, its regions, the ground, and whether it can see at all."""
