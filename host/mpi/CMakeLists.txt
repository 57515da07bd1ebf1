# The module that the command loads under mpirun. It lies beside the library.
if(PROJECT_IS_TOP_LEVEL)
  set(default AUTO)
else()
  set(default OFF) # FindMPI would fill a parent's cache.
endif()
set(HAARFLOW_MPI ${default} CACHE STRING "Let the command run under mpirun: ON, OFF, or AUTO for when MPI is found")
if(NOT HAARFLOW_MPI)
  return()
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  if(NOT HAARFLOW_MPI STREQUAL "AUTO")
    message(FATAL_ERROR "HAARFLOW_MPI is on, but MPI is not found. Load your site's module, or on Debian or Ubuntu:\n"
                        "  sudo apt-get install libopenmpi-dev openmpi-bin\n")
  endif()
  message(STATUS "haarflow: MPI is not found, so the command will not run under mpirun")
  return()
endif()

add_library(haarflow_mpi MODULE world.cpp)
target_link_libraries(haarflow_mpi PRIVATE haarflow_flags MPI::MPI_CXX)
set_target_properties(haarflow_mpi PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(haarflow_command haarflow_mpi)
target_compile_definitions(haarflow_command PRIVATE HAARFLOW_MPI_MODULE="$<TARGET_FILE_NAME:haarflow_mpi>")
