set(readers
  array_reader.cpp binary_reader.cpp byte_stream.cpp file_format.cpp idx_header.cpp npy_header.cpp number_type.cpp
  quote.cpp stored_file.cpp text_dialect.cpp text_doubts.cpp text_fields.cpp text_lines.cpp text_reader.cpp)
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/host/io/)
haarflow_component(readers SOURCES ${readers} LIBRARIES fmt::fmt FastFloat::fast_float OpenSSL::Crypto ZLIB::ZLIB)

haarflow_component(inputs
  SOURCES data.cpp factorizer.cpp families.cpp given.cpp given_files.cpp inputs.cpp moments.cpp rotations.cpp
          spectrum.cpp
  LIBRARIES fmt::fmt)
