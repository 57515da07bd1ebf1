haarflow_component(core SOURCES core/cholesky.cpp core/device.cpp core/first_use.cpp core/limits.cpp LIBRARIES fmt::fmt)
haarflow_component(readers
  SOURCES io/array_reader.cpp io/binary_reader.cpp io/byte_stream.cpp io/columns.cpp io/file_format.cpp
          io/idx_header.cpp io/npy_header.cpp io/number_type.cpp io/quote.cpp io/sample_reader.cpp io/sha256.cpp
          io/stored_file.cpp io/text_cells.cpp io/text_decoder.cpp io/text_dialect.cpp io/text_doubts.cpp
          io/text_fields.cpp io/text_header.cpp io/text_lines.cpp io/text_marks.cpp io/text_patterns.cpp
          io/text_reader.cpp io/text_response.cpp io/text_shape.cpp
  LIBRARIES fmt::fmt FastFloat::fast_float OpenSSL::Crypto ZLIB::ZLIB)
add_subdirectory(inputs)
haarflow_component(writers
  SOURCES io/array_writer.cpp io/atomic_file.cpp io/csv_writer.cpp io/job_folder.cpp io/locked_folder.cpp io/output_file.cpp
          io/run_folder.cpp io/run_record.cpp
  LIBRARIES fmt::fmt nlohmann_json::nlohmann_json)
haarflow_component(whitening
  SOURCES whitening/basis.cpp whitening/distribution.cpp whitening/driver.cpp whitening/haar.cpp whitening/kept_arrays.cpp
          whitening/plan.cpp whitening/self_check.cpp whitening/statistics.cpp whitening/tally.cpp
          whitening/tally_image.cpp
  LIBRARIES fmt::fmt)

foreach(folder analysis batched bench black_box bounds cluster dataset flow report scan study vi)
  add_subdirectory(${folder})
endforeach()

set(components api cpu cuda core readers inputs dataset writers whitening analysis batched bounds measure report scan
               network flow study black_box regression regression_reader descents vi_files jobs sweep_files merge)
list(TRANSFORM components PREPEND haarflow_)
add_library(haarflow SHARED)
add_library(haarflow::haarflow ALIAS haarflow)
target_link_libraries(haarflow PRIVATE ${components})
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(haarflow PRIVATE LINKER:--version-script=${exports})
if(PROJECT_IS_TOP_LEVEL) # A parent's sanitizer may leave its runtime to the program.
  target_link_options(haarflow PRIVATE LINKER:--no-undefined)
endif()
target_include_directories(haarflow INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(haarflow INTERFACE cxx_std_20)
# Raise SOVERSION in a release that changes the layout of a public struct, as a new option does.
set_target_properties(haarflow PROPERTIES
  LINKER_LANGUAGE CXX LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} SOVERSION 1)

add_subdirectory(cli)
add_subdirectory(mpi)
