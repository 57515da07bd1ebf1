# CPack runs this on the tree that it is about to pack.
set(tree ${CPACK_TEMPORARY_INSTALL_DIRECTORY})

if(NOT CPACK_LICENCES)
  message(FATAL_ERROR "A package needs the licences of what it bundles. scripts/package gathers them, and runs CPack.")
endif()
file(GLOB_RECURSE copyright ${tree}/*copyright)
cmake_path(GET copyright PARENT_PATH doc_folder)
file(COPY ${CPACK_LICENCES}/ DESTINATION ${doc_folder}/licences)

# Where this machine keeps the dependencies means nothing on another.
file(GLOB_RECURSE library ${tree}/*libhaarflow.so.${CPACK_PACKAGE_VERSION})
file(GLOB_RECURSE mpi_module ${tree}/*libhaarflow_mpi.so)
foreach(file IN LISTS library mpi_module)
  file(RPATH_REMOVE FILE ${file})
endforeach()

# A .tar.gz has no Depends, so it gets them as README.txt.
if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()
file(GLOB_RECURSE programs ${tree}/*haarflow)
list(APPEND programs ${library})
execute_process(COMMAND ${CPACK_OBJDUMP_EXECUTABLE} -p ${programs} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "NEEDED +lib[^\n]+" libraries "${headers}")
list(TRANSFORM libraries REPLACE "NEEDED +" "")
list(FILTER libraries EXCLUDE REGEX "^libhaarflow")
list(REMOVE_DUPLICATES libraries)
list(SORT libraries)
list(JOIN libraries "\n  " libraries)
set(text "haarflow ${CPACK_PACKAGE_VERSION}

This folder works wherever it lies: run bin/haarflow, or name the folder in CMAKE_PREFIX_PATH. The manual is under
share/doc/haarflow. Figures need gnuplot. CUDA, a GPU driver and MPI are optional. These libraries are needed:

  ${libraries}
")

find_program(shlibdeps dpkg-shlibdeps)
if(shlibdeps)
  set(scratch ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
  file(WRITE ${scratch}/debian/control "")
  cmake_path(GET library PARENT_PATH folder)
  execute_process(COMMAND ${shlibdeps} -O --ignore-missing-info -l${folder} ${programs} WORKING_DIRECTORY ${scratch}
    OUTPUT_VARIABLE depends ERROR_QUIET)
  if(depends MATCHES "shlibs:Depends=([^\n]+)")
    cmake_host_system_information(RESULT system QUERY DISTRIB_PRETTY_NAME)
    string(APPEND text "\nIt was built on ${system}, where this installs them:\n\n"
      "  sudo apt-get satisfy '${CMAKE_MATCH_1}, ${CPACK_DEBIAN_PACKAGE_RECOMMENDS}'\n")
  endif()
endif()
file(WRITE ${tree}/README.txt "${text}")
