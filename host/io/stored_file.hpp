#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "host/io/sha256.hpp"
#include "host/io/source_file.hpp"

namespace haarflow {

/// A file inside an archive.
struct ArchiveMember {
  std::string path;                                 ///< The archive's path, a slash, and the member's name.
  std::function<Index(std::span<char>)> read_some;  ///< As StoredFile::read_some().
};

/// The bytes of a file, a pipe or standard input ("-") as they are stored, hashed as they pass.
class StoredFile {
 public:
  /// Calls `while_waiting` a few times a second while a pipe is silent, so that it can throw.
  StoredFile(const std::filesystem::path& path, std::function<void()> while_waiting);
  explicit StoredFile(ArchiveMember member);

  /// The path, safe to print, or "standard input".
  const std::string& name() const { return name_; }
  /// Known only for a file that can be read at any offset.
  std::optional<Index> size() const { return size_; }

  /// Reads on, and returns the count: at least 1, or 0 at the end.
  Index read_some(std::span<char> bytes);
  /// Fills `bytes` from `offset` of a file with a size(). It neither moves on nor hashes.
  void read_at(Index offset, std::span<char> bytes) const;
  /// Reads whatever is left, for the checksum. Call it once.
  SourceFile finish();

  /// Throws InvalidArgument with the file's name and `cause`.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  struct Descriptor {
    int number = -1;

    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();
  };

  void wait_for_bytes() const;
  Index read_descriptor(std::span<char> bytes) const;
  [[noreturn]] void fail_to_read() const;

  std::string path_;
  std::string name_;
  std::function<void()> while_waiting_;
  Descriptor descriptor_;
  std::function<Index(std::span<char>)> read_member_;  ///< In place of the descriptor.
  Sha256 digest_;
  std::optional<Index> size_;
  Index bytes_read_ = 0;
  bool ended_ = false;
};

}  // namespace haarflow
