// Zip archives: reading one in place, and writing a .npz. A cut or corrupt one throws InvalidArgument.
#pragma once

#include <exception>
#include "host/formats/bytes.hpp"
#include "host/formats/writer.hpp"

namespace haarflow {

/// Whether `path` is a plain file that starts as a zip archive does.
bool is_zip(const std::filesystem::path& path);

/// The names of the members, with their folders.
std::vector<std::string> list_zip(const std::filesystem::path& path);

/// The member's checksum is tested when it has been read to its end.
ArchiveMember open_zip_member(const std::filesystem::path& path, const std::string& name);

/// Streams row-major arrays of double, Complex or Index into a .npz file, one after another: an uncompressed zip
/// archive, with zip64 where its size needs it. The same arrays give the same bytes. Failures throw RuntimeFailure.
class NpzWriter {
 public:
  explicit NpzWriter(AtomicFile& file);
  NpzWriter(const NpzWriter&) = delete;
  NpzWriter& operator=(const NpzWriter&) = delete;
  ~NpzWriter();

  /// Starts an array, which append() then fills exactly.
  template <class T>
  void begin(const std::string& name, const std::vector<Index>& shape) {
    begin_entry(name, kIsComplex<T> ? "c16" : std::is_integral_v<T> ? "i8" : "f8", sizeof(T), shape);
  }

  template <class T>
  void append(const std::vector<T>& values) {
    append_bytes({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }

  template <class T>
  void add(const std::string& name, const std::vector<Index>& shape, const std::vector<T>& values) {
    begin<T>(name, shape);
    append(values);
  }

  /// Must follow the last array.
  void finish();

 private:
  void begin_entry(const std::string& name, std::string_view type, Index item_bytes, const std::vector<Index>& shape);
  void append_bytes(std::string_view bytes);
  void check(bool succeeded) const;

  AtomicFile& file_;
  void* zip_ = nullptr;
  Index position_ = 0;
  Index end_ = 0;
  Index owed_ = 0;  ///< Bytes that the current array still lacks.
  /// A failed write. It cannot be thrown through the C library.
  std::exception_ptr error_;
};

/// Whether an NpzWriter wrote this file.
bool is_our_npz(const std::filesystem::path& path);

}  // namespace haarflow
