haarflow_component(jobs SOURCES job.cpp shards.cpp LIBRARIES fmt::fmt)
# It needs jobs, whitening, report, and dataset for its safetensors.
haarflow_component(sweep_files
  SOURCES sweep_checkpoint.cpp sweep_files.cpp sweep_folder.cpp sweep_merge.cpp sweep_rounds.cpp sweep_tables.cpp
  LIBRARIES fmt::fmt ZLIB::ZLIB)
haarflow_component(merge SOURCES merge.cpp LIBRARIES fmt::fmt)
