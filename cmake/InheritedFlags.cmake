# Corrects the flags that come from a parent project or the environment. These are plain variables and properties of
# our folders, so the parent's own targets keep theirs.

# Fast-math would drop the checks for NaN, and the compensation in sums.
function(haarflow_remove_fast_math variable)
  set(unsafe fast-math finite-math-only unsafe-math-optimizations associative-math reciprocal-math no-signed-zeros)
  list(JOIN unsafe "|" unsafe)
  # A flag may stand in a list, a generator expression or nvcc's -Xcompiler, so a harmless one takes its place.
  string(REGEX REPLACE "-f(${unsafe})" "-fno-fast-math" flags "${${variable}}")
  string(REGEX REPLACE "--?use_fast_math" "--ftz=false" flags "${flags}")
  string(REGEX REPLACE "-Ofast($|[^-])" "-O3\\1" flags "${flags}")
  set(${variable} "${flags}" PARENT_SCOPE)
endfunction()

foreach(language CXX CUDA)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES) # Unoptimised, the kernels are of no use.
    string(PREPEND CMAKE_${language}_FLAGS "${CMAKE_${language}_FLAGS_RELEASE} ")
  endif()
  haarflow_remove_fast_math(CMAKE_${language}_FLAGS)
  foreach(type IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    string(TOUPPER ${type} type)
    haarflow_remove_fast_math(CMAKE_${language}_FLAGS_${type})
  endforeach()
endforeach()
get_directory_property(options COMPILE_OPTIONS)
haarflow_remove_fast_math(options)
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "${options}")

set(CMAKE_UNITY_BUILD OFF) # We make our own units, and Highway's files must stay out of them.
# Our kernels are compiled whole, and have no device link step.
set(CMAKE_CUDA_SEPARABLE_COMPILATION OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
