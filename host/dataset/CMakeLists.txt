# What flows read and write: their data, checkpoints and pictures. It needs core, readers, inputs and writers.
set(io_sources png.cpp safetensors.cpp safetensors_header.cpp zip_archive.cpp)
list(TRANSFORM io_sources PREPEND ${PROJECT_SOURCE_DIR}/host/io/)
haarflow_component(dataset
  SOURCES conform.cpp dataset.cpp download.cpp images.cpp read.cpp rows.cpp ${io_sources}
  LIBRARIES fmt::fmt nlohmann_json::nlohmann_json PkgConfig::Minizip PNG::PNG ZLIB::ZLIB)
