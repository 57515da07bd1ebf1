haarflow_component(analysis
  SOURCES analysis_files.cpp analyze.cpp blocks.cpp blocks_file.cpp depths.cpp plan.cpp
          ${PROJECT_SOURCE_DIR}/host/io/npz_writer.cpp
  LIBRARIES fmt::fmt PkgConfig::Minizip)
