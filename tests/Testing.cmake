# How tests are built: plain, and again under the sanitizers, all in one build tree.

add_library(haarflow_asan INTERFACE)
target_compile_options(haarflow_asan INTERFACE
  -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all)
target_link_options(haarflow_asan INTERFACE -fsanitize=address,undefined)

add_library(haarflow_tsan INTERFACE)
target_compile_options(haarflow_tsan INTERFACE -O1 -g1 -fsanitize=thread)
target_link_options(haarflow_tsan INTERFACE -fsanitize=thread)

# haarflow_sanitized(VARIABLE asan|tsan COMPONENT...) builds each haarflow_COMPONENT again under that sanitizer, and puts
# the new target in its place in the list VARIABLE.
function(haarflow_sanitized variable sanitizer)
  foreach(component IN LISTS ARGN)
    set(variant haarflow_${component}_${sanitizer})
    list(REMOVE_ITEM ${variable} haarflow_${component})
    list(APPEND ${variable} ${variant})
    if(TARGET ${variant})
      continue()
    endif()
    add_library(${variant} OBJECT EXCLUDE_FROM_ALL)
    foreach(property SOURCES LINK_LIBRARIES INTERFACE_LINK_LIBRARIES INCLUDE_DIRECTORIES INTERFACE_INCLUDE_DIRECTORIES
                     INTERFACE_SYSTEM_INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
      get_property(value TARGET haarflow_${component} PROPERTY ${property})
      set_property(TARGET ${variant} PROPERTY ${property} "${value}")
    endforeach()
    target_link_libraries(${variant} PUBLIC haarflow_${sanitizer})
    set_target_properties(${variant} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
  set(${variable} ${${variable}} PARENT_SCOPE)
endfunction()

# haarflow_cases(NAME LEVEL FILE...) makes the component NAME_cases of test files, so that they are compiled once for all
# the programs that run them. A low LEVEL of optimisation builds sooner.
function(haarflow_cases name level)
  haarflow_component(${name}_cases SOURCES ${ARGN}
    LIBRARIES GTest::gmock Boost::headers fmt::fmt nlohmann_json::nlohmann_json PkgConfig::OpenBLAS PkgConfig::Minizip
              PNG::PNG ZLIB::ZLIB)
  target_compile_options(haarflow_${name}_cases PRIVATE ${level})
  target_compile_definitions(haarflow_${name}_cases PRIVATE HAARFLOW_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
endfunction()

# haarflow_test_program(NAME LINK target... CASES name...)
function(haarflow_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK;CASES")
  list(TRANSFORM arg_CASES REPLACE "(.+)" "haarflow_\\1_cases")
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK} ${arg_CASES} haarflow_references haarflow_test_support GTest::gtest_main)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# Older sanitizer runtimes fail at random to start where vm.mmap_rnd_bits is above 28. CTest runs the programs without
# address randomisation wherever the system allows that.
find_program(HAARFLOW_SETARCH setarch)
execute_process(COMMAND ${HAARFLOW_SETARCH} -R true RESULT_VARIABLE setarch_status OUTPUT_QUIET ERROR_QUIET)
if(setarch_status EQUAL 0)
  set(haarflow_test_launcher ${HAARFLOW_SETARCH} -R)
endif()

# haarflow_test(PROGRAM PARTS FILTER) adds those of its tests to CTest, in parts that can run side by side.
function(haarflow_test program parts filter)
  math(EXPR last "${parts} - 1")
  foreach(part RANGE ${last})
    add_test(NAME ${program}.${part}
      COMMAND ${haarflow_test_launcher} $<TARGET_FILE:${program}> --gtest_brief=1 --gtest_filter=${filter})
    set_tests_properties(${program}.${part} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=${parts};GTEST_SHARD_INDEX=${part}")
  endforeach()
endfunction()
