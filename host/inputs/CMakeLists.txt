haarflow_component(inputs
  SOURCES as_given.cpp data.cpp factorizer.cpp families.cpp file_options.cpp given.cpp
          given_files.cpp independent_columns.cpp inputs.cpp moments.cpp
          rotations.cpp spectrum.cpp
  LIBRARIES fmt::fmt)
