# Included into llama.cpp's build, which is most of the install's time.

# Its Python bindings force on a library of command-line helpers that they never load.
set(LLAMA_BUILD_COMMON OFF)
# This library only lays out graphs. The arithmetic is in ggml's, which stay fully optimised.
cmake_language(DEFER CALL target_compile_options llama PRIVATE -O1)
