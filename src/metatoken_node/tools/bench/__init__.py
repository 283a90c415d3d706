"""Frame rate beside stock llama.cpp."""
