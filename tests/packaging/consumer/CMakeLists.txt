# A project that uses an installed haarflow.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(haarflow 999 QUIET)
if(haarflow_FOUND)
  message(FATAL_ERROR "haarflow ${haarflow_VERSION} passes for a later release")
endif()
find_package(haarflow 0.0.1 REQUIRED) # A later release serves an earlier request.
find_package(haarflow REQUIRED)

get_property(packages GLOBAL PROPERTY PACKAGES_FOUND)
get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
get_target_property(libraries haarflow::haarflow INTERFACE_LINK_LIBRARIES)
if(NOT packages STREQUAL "haarflow" OR NOT languages STREQUAL "CXX" OR libraries)
  message(FATAL_ERROR "haarflow brings along: ${packages} ${languages} ${libraries}")
endif()

add_executable(sweep ../sweep.cpp)
target_link_libraries(sweep PRIVATE haarflow::haarflow)
