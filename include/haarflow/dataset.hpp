#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "haarflow/export.hpp"
#include "haarflow/fields.hpp"
#include "haarflow/inputs.hpp"
#include "haarflow/monitor.hpp"

namespace haarflow {

struct DatasetOptions {
  std::string split = "digits";        ///< Of an EMNIST download.
  bool test = false;                   ///< Take a download's test images, not its training images.
  std::optional<bool> transpose = {};  ///< Swap each image's rows and columns; by default for EMNIST alone.
  FileOptions file = FileOptions();    ///< How text is read, and which columns. `standardize` and `noise` are refused.
  bool categories = true;              ///< Read them too. Only a table's default network models them.

  Fields fields() {
    return {{"split", &split, "Of an EMNIST download"},
            {"transpose", &transpose, "Swap each image's rows and columns [for EMNIST]"}};
  }
};

/// What a flow is fitted to, or scores: 28 x 28 images, or the rows of a table. Checked, immutable and cheap to copy.
/// Every factory throws InvalidArgument for an infinity, NaN that read() does not leave out, or another image size.
class HAARFLOW_API Dataset {
 public:
  /// A file is an EMNIST download (gzip.zip, its folder, or torchvision's), its Kaggle CSV, or a file of samples as
  /// Inputs::read_data() takes it. The same rows and columns of a table are left out, but for categories, constant and
  /// dependent columns.
  static Dataset read(const Source& source, const DatasetOptions& options = {}, const Monitor& monitor = {});
  /// Whether `path` is an EMNIST download that has test images of this split.
  static bool has_test_images(const std::filesystem::path& path, const DatasetOptions& options = {});
  /// `values` has shape (N, dim).
  static Dataset from_table(std::span<const double> values, std::int64_t dim);
  /// `pixels` has shape (N, 28, 28). Bytes count as 255ths, and floats as they are.
  static Dataset from_images(std::span<const std::uint8_t> pixels);
  static Dataset from_images(std::span<const float> pixels);

  /// As read(), for rows to test a flow on that is fitted to these: a download's test images, or just these columns of
  /// a table, found by name or else by place. `options.file` chooses no columns here.
  Dataset read_test(const Source& source, DatasetOptions options = {}, const Monitor& monitor = {}) const;

  std::int64_t count() const;
  std::int64_t dim() const;
  bool is_images() const;

  struct Parts;  ///< Internal.
  explicit Dataset(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}
  const Parts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const Parts> parts_;
};

}  // namespace haarflow
