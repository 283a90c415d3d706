# Included into llama.cpp's build. Its Python bindings force on a library of command-line helpers
# that they never load, and compiling it is much of the install's time.
set(LLAMA_BUILD_COMMON OFF)
