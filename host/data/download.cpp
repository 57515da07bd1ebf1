#include "host/data/dataset.hpp"
#include "host/formats/text_cells.hpp"
#include "host/formats/zip.hpp"

namespace haarflow {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::array kSplits = {"balanced"sv, "byclass"sv, "bymerge"sv, "digits"sv, "letters"sv, "mnist"sv};
/// The folders and archives that NIST, torchvision and Kaggle make. No others are searched.
constexpr std::array kFolders = {"emnist"sv, "emnist_source_files"sv, "fashionmnist"sv, "gzip"sv, "mnist"sv, "raw"sv};
constexpr std::array kArchives = {"emnist.zip"sv, "gzip.zip"sv};
constexpr int kDeepestFolder = 4;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <class... Values>
[[noreturn]] void refuse(const fs::path& path, fmt::format_string<Values...> text, Values&&... values) {
  reject("{}: {}", printable(path.string()), fmt::format(text, std::forward<Values>(values)...));
}

/// The files of images in a folder or an archive.
class Download {
 public:
  Download(fs::path path, const DatasetOptions& options)
      : path_(std::move(path)), split_(lower_case(options.split)), test_(options.test) {
    std::error_code ignored;
    if (is_directory(path_, ignored)) {
      add_folder(path_, 0);
    } else if (is_zip(path_)) {
      archives_.push_back(path_);
    }
    // An archive beside the unpacked files may be broken without harm.
    for (const fs::path& archive : archives_) {
      if (!matches().empty() && has_emnist()) break;
      if (is_zip(archive)) {
        for (const std::string& member : list_zip(archive)) add_file(archive, member);
      } else {
        false_archive_ = archive;
      }
    }
  }

  /// The quickest to read come first. Where there is EMNIST, MNIST does not stand in for a missing split.
  std::vector<ImagesFile> matches() const {
    std::vector<ImagesFile> found;
    const std::string split = has_emnist() ? split_ : "";
    for (const bool is_csv : {false, true}) {
      for (const ImagesFile& file : files_) {
        if (file.name.split == split && file.name.test == test_ && file.name.is_csv == is_csv) found.push_back(file);
      }
    }
    return found;
  }

  std::optional<ImagesFile> choose() const {
    const std::vector<ImagesFile> found = matches();
    if (!found.empty()) {
      for (const ImagesFile& other : found) check_same_set(found[0], other);
      return found[0];
    }
    if (!files_.empty()) refuse_absent();
    if (!false_archive_.empty()) {
      refuse(false_archive_, "is not a zip archive, but perhaps the HTML page of a failed download; {}",
             kWhereToGetEmnist);
    }
    if (has_matlab_) {
      refuse(path_, "holds MATLAB .mat files, which haarflow does not read; for EMNIST, {}", kWhereToGetEmnist);
    }
    std::error_code ignored;
    if (is_directory(path_, ignored)) {
      refuse(path_, "is a folder without the images of EMNIST or MNIST; name a file in it, or {}", kWhereToGetEmnist);
    }
    return std::nullopt;
  }

 private:
  bool has_emnist() const {
    return std::ranges::any_of(files_, [](const ImagesFile& file) { return !file.name.split.empty(); });
  }

  void add_file(const fs::path& path, const std::string& member) {
    const std::string name = (member.empty() ? path : fs::path(member)).filename().string();
    if (const std::optional<ImagesName> parsed = parse_images_name(name)) files_.push_back({path, member, *parsed});
    has_matlab_ = has_matlab_ || name.ends_with(".mat") || name == "matlab.zip";
  }

  void add_folder(const fs::path& folder, int depth) {
    std::set<fs::path> entries;  // In an order that does not depend on the file system.
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      entries.insert(entry->path());
    }
    if (error && depth == 0) refuse(folder, "cannot be listed ({}); check the path", error.message());
    for (const fs::path& entry : entries) {
      const std::string name = lower_case(entry.filename().string());
      if (is_directory(entry, error)) {
        if (depth < kDeepestFolder && std::ranges::count(kFolders, name) > 0) add_folder(entry, depth + 1);
      } else if (std::ranges::count(kArchives, name) > 0) {
        archives_.push_back(entry);
      } else {
        add_file(entry, "");
      }
    }
  }

  /// MNIST and Fashion-MNIST differ only in their folders.
  void check_same_set(const ImagesFile& first, const ImagesFile& other) const {
    const auto folder = [](const ImagesFile& file) {
      return (file.member.empty() ? file.path : file.path / file.member).parent_path().string();
    };
    if (!first.name.split.empty() || folder(first) == folder(other)) return;
    refuse(path_, "has images in both {} and {}; give one of them", printable(folder(first)), printable(folder(other)));
  }

  [[noreturn]] void refuse_absent() const {
    const char* part = test_ ? "test" : "training";
    if (!has_emnist()) {
      refuse(path_, "has no {} images; to use the others, give {}", part, printable(files_[0].path.string()));
    }
    std::map<std::string, std::set<std::string_view>> splits;
    for (const ImagesFile& file : files_) {
      if (!file.name.split.empty()) splits[file.name.split].insert(file.name.test ? "test" : "training");
    }
    std::vector<std::string> present;
    present.reserve(splits.size());
    for (const auto& [split, parts] : splits) {
      present.push_back(parts.size() == 2 ? split : fmt::format("{} ({} images only)", split, *parts.begin()));
    }
    refuse(path_,
           "has no {} images of the split {}, but has {}; choose one with ⟨split⟩, or give a file of images itself",
           part, quote(split_), fmt::join(present, ", "));
  }

  fs::path path_;
  std::string split_;
  bool test_;
  std::vector<ImagesFile> files_;
  std::vector<fs::path> archives_;
  fs::path false_archive_;
  bool has_matlab_ = false;
};

}  // namespace

std::optional<ImagesName> parse_images_name(std::string_view name) {
  std::string plain = lower_case(name);
  std::ranges::replace_if(plain, [](char c) { return c == '.' || c == '_'; }, '-');
  std::string_view rest = plain;
  if (rest.ends_with("-gz")) rest.remove_suffix(3);
  ImagesName parsed;
  if (take_prefix(rest, "emnist-")) {
    parsed.split = rest.substr(0, rest.find('-'));
    if (std::ranges::count(kSplits, parsed.split) == 0 || !take_prefix(rest, parsed.split + '-')) return std::nullopt;
  }
  parsed.test = take_prefix(rest, parsed.split.empty() ? "t10k-" : "test-");
  if (!parsed.test && !take_prefix(rest, "train-")) return std::nullopt;
  parsed.is_csv = rest == "csv" && !parsed.split.empty();
  if (!parsed.is_csv && rest != "images-idx3-ubyte") return std::nullopt;
  return parsed;
}

std::optional<ImagesFile> find_images(const fs::path& path, const DatasetOptions& options) {
  if (path.empty() || path == "-") return std::nullopt;
  std::error_code ignored;
  if (status(path, ignored).type() == fs::file_type::not_found) {
    refuse(path, "there is no such file or folder; check the path. For EMNIST, {}", kWhereToGetEmnist);
  }
  return Download(path, options).choose();
}

bool Dataset::has_test_images(const fs::path& path, const DatasetOptions& options) {
  return path != "-" && !Download(path, {.split = options.split, .test = true}).matches().empty();
}

}  // namespace haarflow
