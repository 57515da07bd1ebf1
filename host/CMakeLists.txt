# The library's layers, from the bottom up. scripts/lint holds each folder's includes to those below it. A folder has a
# second component where the tests need a part of it under a sanitizer, or for the emulated card.
haarflow_layer(core core device.cpp fields.cpp first_use.cpp limits.cpp text.cpp)
haarflow_layer(formats readers
  array_table.cpp binary_header.cpp binary_reader.cpp bytes.cpp file_format.cpp reader.cpp table_columns.cpp
  table_reader.cpp text_cells.cpp text_dialect.cpp text_header.cpp text_lines.cpp text_table.cpp unzip.cpp
  LIBRARIES FastFloat::fast_float OpenSSL::Crypto PkgConfig::Minizip ZLIB::ZLIB)
haarflow_layer(formats archives safetensors.cpp zip.cpp LIBRARIES nlohmann_json::nlohmann_json PkgConfig::Minizip ZLIB::ZLIB)
haarflow_layer(formats writers output_file.cpp writer.cpp LIBRARIES PNG::PNG)
haarflow_layer(data inputs covariance.cpp inputs.cpp rotations.cpp sample_covariance.cpp spectra.cpp)
haarflow_layer(data dataset dataset.cpp dataset_reader.cpp download.cpp)
haarflow_layer(run run folder.cpp job.cpp record.cpp saved.cpp LIBRARIES FastFloat::fast_float nlohmann_json::nlohmann_json)
haarflow_layer(linalg linalg arrays.cpp call.cpp expect.cpp haar.cpp operations.cpp programs.cpp sampler.cpp)
haarflow_layer(whitening driver
  cards.cpp distribution.cpp driver.cpp first_sweep.cpp plan.cpp statistics.cpp tally.cpp target.cpp)
haarflow_layer(whitening whitening
  analysis.cpp analysis_export.cpp bench.cpp bounds.cpp grid.cpp scan.cpp sweep_arrays.cpp sweep_checkpoint.cpp
  sweep_folder.cpp sweep_job.cpp sweep_ranks.cpp sweep_request.cpp sweep_tables.cpp)
haarflow_layer(flow flow
  architecture.cpp checkpoint.cpp comparison.cpp evaluate.cpp linear.cpp model.cpp network.cpp optimizer.cpp plan.cpp
  resident_data.cpp sample.cpp study_job.cpp study_networks.cpp study_plan.cpp study_ranks.cpp table_file.cpp
  table_sample.cpp train_job.cpp trainer.cpp)
haarflow_layer(flow table_model column_map.cpp mixture.cpp mixture_fit.cpp table_fit.cpp table_model.cpp table_rules.cpp)
haarflow_layer(vi regression regression.cpp)
haarflow_layer(vi vi black_box.cpp black_box_mode.cpp black_box_target.cpp descents.cpp model.cpp optimum.cpp predict.cpp)
haarflow_layer(report report
  analyze_page.cpp distribution_figures.cpp gnuplot.cpp grid_page.cpp html.cpp layout.cpp plot_script.cpp report.cpp
  scan_page.cpp study_page.cpp sweep_page.cpp train_page.cpp vi_page.cpp
  LIBRARIES OpenSSL::Crypto)
target_compile_options(haarflow_report PRIVATE $<$<CONFIG:Release>:-O1>) # Nothing there is hot, and it builds sooner.

list(APPEND components haarflow_api haarflow_cpu haarflow_cuda)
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
