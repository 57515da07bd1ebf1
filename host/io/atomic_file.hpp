#pragma once

#include <filesystem>
#include <string_view>

#include "kernels/common/scalar.hpp"

namespace haarflow {

inline constexpr const char* kAnotherOut = "choose another --out";

/// A file that gets its name, whole, at commit(), and otherwise never appears. Failures throw RuntimeFailure.
class AtomicFile {
 public:
  /// `way_out` ends the message of a failure.
  explicit AtomicFile(std::filesystem::path path, const char* way_out = kAnotherOut);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& path() const { return path_; }

  /// Claims room on the disk, where the file system allows it, so that a full one shows before the work.
  void reserve(Index bytes);
  void write_at(Index offset, std::string_view bytes);
  void append(std::string_view bytes) { write_at(end_, bytes); }
  /// Brings the content to the disk. After this, commit() needs no more room for it.
  void flush();
  /// Flushes, and replaces whatever has the name.
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  const char* way_out_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  bool named_ = false;  ///< Whether `temporary_` exists.
  Index end_ = 0;
};

}  // namespace haarflow
