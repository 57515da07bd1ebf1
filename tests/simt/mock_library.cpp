// A library that loads, and has none of the functions of cuBLAS or cuSOLVER.
