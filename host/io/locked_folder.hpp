#pragma once

#include <filesystem>
#include <vector>

namespace haarflow {

/// True for a dangling link too.
bool is_taken(const std::filesystem::path& path);

/// A folder in which no other run may write. Its locks end with the process, however that ends. On destruction it
/// removes the folders that it made, if they are empty.
class LockedFolder {
 public:
  LockedFolder() = default;
  LockedFolder(const LockedFolder&) = delete;
  LockedFolder& operator=(const LockedFolder&) = delete;
  ~LockedFolder();

  const std::filesystem::path& path() const { return path_; }

  /// Returns false if the folder was there already.
  bool make(const std::filesystem::path& folder);
  /// Throws InvalidArgument, ending in `way_out`, if another run has the folder.
  void lock(const std::filesystem::path& folder, const char* way_out);
  /// NFS shows other machines the lock of a file, but not that of a folder. This adds such a file, for a long run.
  void lock_across_machines();
  /// Makes the names that files have been given outlast a loss of power.
  void flush() const;
  /// The folder is then removed on destruction, if it is empty.
  void disown() { made_.push_back(path_); }

 private:
  void lock_file(int flags);
  [[noreturn]] void refuse();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> made_;
  const char* way_out_ = "";
  int descriptor_ = -1;
  int file_ = -1;
};

}  // namespace haarflow
