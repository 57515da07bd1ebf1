# What `cmake --install` copies. Every path in the tree is relative, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# haarflow_path_between(VARIABLE FROM TO): the way between two installed folders.
function(haarflow_path_between variable from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE)
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from} OUTPUT_VARIABLE path)
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

set_target_properties(haarflow PROPERTIES VERSION ${PROJECT_VERSION})
haarflow_path_between(to_library ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
set_target_properties(haarflow_command PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/${to_library};${CMAKE_INSTALL_RPATH}")
# One search path serves both trees. To rewrite it as it installs, CMake would pad it with empty entries, and
# build/haarflow would then load libraries from the working folder.
set_target_properties(haarflow haarflow_command PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS haarflow EXPORT haarflow INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS haarflow_command)
if(TARGET haarflow_mpi)
  install(TARGETS haarflow_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/haarflow TYPE INCLUDE FILES_MATCHING PATTERN *.hpp)

# The library hides its dependencies, so the exported target is the whole package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/haarflow)
install(EXPORT haarflow NAMESPACE haarflow:: FILE haarflow-targets.cmake DESTINATION ${package_folder})
export(EXPORT haarflow NAMESPACE haarflow:: FILE haarflow-targets.cmake) # find_package takes the build folder too.
configure_package_config_file(cmake/haarflow-config.cmake.in haarflow-config.cmake
  INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
# The API is kept for ever, so any later release will do.
write_basic_package_version_file(haarflow-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/haarflow-config.cmake ${PROJECT_BINARY_DIR}/haarflow-config-version.cmake
  DESTINATION ${package_folder})

haarflow_path_between(to_headers ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(cmake/haarflow.pc.in haarflow.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/haarflow.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# CMAKE_INSTALL_DOCDIR bears the name of the first project to ask for it, which may be a parent.
set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/haarflow)
if(PROJECT_IS_TOP_LEVEL)
  set(doc_folder ${CMAKE_INSTALL_DOCDIR})
endif()
install(FILES README.md DESTINATION ${doc_folder})
install(FILES LICENSE DESTINATION ${doc_folder} RENAME copyright)
install(DIRECTORY docs DESTINATION ${doc_folder})
# scripts/package insists on these, and adds NVIDIA's.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/compiled-in.txt compiled_in REGEX "^[^#]")
foreach(package IN LISTS compiled_in)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${doc_folder}/licences RENAME ${package} OPTIONAL)
endforeach()
