// Clang's CUDA wrapper includes this header, which CUDA 13 no longer has. It is only for clang-tidy.
