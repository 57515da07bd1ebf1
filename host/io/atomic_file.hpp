#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "kernels/common/scalar.hpp"

namespace haarflow {

inline constexpr const char* kAnotherOut = "choose another --out";

/// A file that gets its name, whole, at commit(), and otherwise never appears. Failures throw RuntimeFailure.
class AtomicFile {
 public:
  /// kCommitted opens the file that has the name, as if after commit().
  enum class Start { kEmpty, kCommitted };

  /// `way_out` ends the message of a failure.
  explicit AtomicFile(std::filesystem::path path, const char* way_out = kAnotherOut, Start start = Start::kEmpty);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  const std::filesystem::path& path() const { return path_; }

  /// Grows it to `bytes`, and claims the room where the file system allows it, so that a full disk shows before the
  /// work.
  void reserve(Index bytes);
  void write_at(Index offset, std::string_view bytes);
  void append(std::string_view bytes) { write_at(end_, bytes); }
  /// Whether it could fill `bytes`.
  bool read_at(Index offset, std::span<std::byte> bytes) const;
  /// Brings the content to the disk. After this, commit() needs no more room for it.
  void flush();
  /// Drops what lies past `bytes`.
  void truncate(Index bytes);
  /// Flushes, and replaces whatever has the name. Later writes change the file in place.
  void commit();
  void rename_at_commit(std::filesystem::path path) { path_ = std::move(path); }

  /// Removes what killed processes have left of such files, where the file system made them take a name at once.
  static void remove_leftovers(const std::filesystem::path& folder);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  const char* way_out_;
  std::filesystem::path current_;  ///< A temporary name, until commit().
  int descriptor_ = -1;
  bool named_ = false;  ///< Whether `current_` exists.
  bool committed_ = false;
  Index end_ = 0;
};

}  // namespace haarflow
