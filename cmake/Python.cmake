# The Python package. A development build puts it in build/python; under pip (SKBUILD) it is installed into the wheel.
option(HAARFLOW_PYTHON "Build the Python module; it needs nanobind in the Python that Python_EXECUTABLE names" OFF)
if(NOT HAARFLOW_PYTHON)
  return()
endif()

find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR "haarflow's Python module needs Python 3.10 or later with its headers. On Debian or Ubuntu:\n"
                      "  sudo apt-get install python3-dev\n")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "haarflow's Python module needs nanobind:\n  ${Python_EXECUTABLE} -m pip install nanobind\n")
endif()

set(source ${PROJECT_SOURCE_DIR}/host/python)
set(staged ${PROJECT_BINARY_DIR}/python)
set(bindings batched.cpp call.cpp convert.cpp jobs.cpp)
list(TRANSFORM bindings PREPEND ${source}/)
haarflow_unit(unit python.cpp ${bindings})
nanobind_add_module(haarflow_python NB_STATIC NB_SUPPRESS_WARNINGS ${unit})
target_link_libraries(haarflow_python PRIVATE haarflow haarflow_flags)
set_target_properties(haarflow_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${staged}/haarflow BUILD_RPATH_USE_ORIGIN ON)
add_dependencies(haarflow_python haarflow_command)

if(SKBUILD)
  set_property(TARGET haarflow PROPERTY VERSION) # A wheel holds no links, so the library has one name.
  set_target_properties(haarflow_python haarflow_command PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS haarflow haarflow_command haarflow_python
    LIBRARY DESTINATION haarflow COMPONENT python NAMELINK_SKIP
    RUNTIME DESTINATION haarflow COMPONENT python)
  if(TARGET haarflow_mpi)
    install(TARGETS haarflow_mpi LIBRARY DESTINATION haarflow COMPONENT python)
  endif()
  install(FILES ${source}/_haarflow_command.py DESTINATION . COMPONENT python)
else()
  # Links, so that an edit needs no build. scripts/test configures each time, and so finds a new file.
  file(GLOB modules RELATIVE ${source} ${source}/*.py ${source}/haarflow/*.py* ${source}/haarflow/py.typed)
  file(MAKE_DIRECTORY ${staged}/haarflow)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${source}/${module} ${staged}/${module} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ../../haarflow ${staged}/haarflow/haarflow SYMBOLIC)
endif()

if(HAARFLOW_TESTS)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(python PROPERTIES ENVIRONMENT "PYTHONPATH=${staged}" TIMEOUT 600)
  if(EXISTS ${PROJECT_BINARY_DIR}/frameworks/packages) # From scripts/test.
    set(files flow_tensors frameworks jax torch)
    list(TRANSFORM files REPLACE ".+" "tests/python/test_\\0.py")
    add_test(NAME python_frameworks COMMAND ${PROJECT_BINARY_DIR}/frameworks/bin/python -m pytest -q ${files}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(python_frameworks PROPERTIES ENVIRONMENT "PYTHONPATH=${staged};OMP_NUM_THREADS=1" TIMEOUT 900)
  endif()
endif()
