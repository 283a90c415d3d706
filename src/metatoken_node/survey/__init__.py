"""How a camera is mounted, from what it sees."""
