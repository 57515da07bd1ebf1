// The values of an open file, in the narrowest type that its kind allows.
#pragma once

#include "host/dataset/dataset.hpp"
#include "host/io/binary_reader.hpp"

namespace haarflow {

/// What rows of 784 pixels, or of a label and 784 pixels, may become.
enum class RowKind {
  kTable,
  kBytesOrTable,   ///< Images if every value is a whole number from 0 to 255.
  kBytesOrFloats,  ///< Images in any case.
  kFloats,
};

/// Each sets `values`, `dim` and `count`, and reads to the end. Images keep their label, if they have one.
void read_rows(ArrayReader& samples, RowKind kind, Dataset::Parts& data, const Monitor& monitor);
void read_byte_images(StoredArrayReader& bytes, Dataset::Parts& data);

/// Leaves 784 pixels of rows of text that may also have a label, first or last. `columns` says where they came from.
void drop_labels(Dataset::Parts& images, const Columns& columns, const Monitor& monitor);

}  // namespace haarflow
