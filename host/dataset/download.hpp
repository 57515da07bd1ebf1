// Finding the file of images in a download of EMNIST, MNIST or Fashion-MNIST.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "haarflow/dataset.hpp"

namespace haarflow {

inline constexpr std::string_view kWhereToGetEmnist =
    "download gzip.zip from https://www.nist.gov/itl/products-and-services/emnist-dataset and give that file, or its "
    "emnist-digits-train-images-idx3-ubyte.gz";

/// What a file's usual name says.
struct ImagesName {
  std::string split;  ///< EMNIST's; empty for MNIST and Fashion-MNIST, which share their names.
  bool test = false;
  bool is_csv = false;
};

/// For a name without folders, such as emnist-digits-train-images-idx3-ubyte.gz.
std::optional<ImagesName> parse_images_name(std::string_view name);

struct ImagesFile {
  std::filesystem::path path;
  std::string member;  ///< If `path` is a zip archive.
  ImagesName name;
};

/// The file that the options ask for, if `path` is a download; nothing if it is a file to read as it is. Throws
/// InvalidArgument for a missing path, and for a download or a folder that lacks those images.
std::optional<ImagesFile> find_images(const std::filesystem::path& path, const DatasetOptions& options);

}  // namespace haarflow
