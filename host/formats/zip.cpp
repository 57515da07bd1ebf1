#include "host/formats/zip.hpp"
#include <zip.h>
#include <fstream>

namespace haarflow {
namespace {

/// The archive's comment, which is the last thing in it.
constexpr const char* kSignature = "written by haarflow";

NpzWriter& writer_of(voidpf opaque) { return *static_cast<NpzWriter*>(opaque); }

}  // namespace

NpzWriter::NpzWriter(AtomicFile& file) : file_(file) {
  zlib_filefunc64_def io{};
  io.opaque = this;
  io.zopen64_file = [](voidpf opaque, const void* /*name*/, int /*mode*/) { return opaque; };
  io.zclose_file = [](voidpf, voidpf) { return 0; };
  io.zerror_file = [](voidpf opaque, voidpf) { return writer_of(opaque).error_ ? 1 : 0; };
  io.ztell64_file = [](voidpf opaque, voidpf) { return static_cast<ZPOS64_T>(writer_of(opaque).position_); };
  io.zseek64_file = [](voidpf opaque, voidpf, ZPOS64_T offset, int origin) {
    NpzWriter& self = writer_of(opaque);
    const Index base = origin == ZLIB_FILEFUNC_SEEK_SET   ? 0
                       : origin == ZLIB_FILEFUNC_SEEK_CUR ? self.position_
                                                          : self.end_;
    self.position_ = base + static_cast<Index>(offset);
    return 0L;
  };
  io.zwrite_file = [](voidpf opaque, voidpf, const void* bytes, uLong size) -> uLong {
    NpzWriter& self = writer_of(opaque);
    try {
      self.file_.write_at(self.position_, {static_cast<const char*>(bytes), size});
    } catch (...) {
      self.error_ = std::current_exception();
      return 0;
    }
    self.position_ += static_cast<Index>(size);
    self.end_ = std::max(self.end_, self.position_);
    return size;
  };
  zip_ = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &io);
  check(zip_ != nullptr);
}

NpzWriter::~NpzWriter() {
  if (zip_ != nullptr) zipClose(zip_, nullptr);
}

void NpzWriter::check(bool succeeded) const {
  if (error_) std::rethrow_exception(error_);
  if (!succeeded) fail_with("cannot make the zip archive {}", file_.path().string());
}

void NpzWriter::begin_entry(const std::string& name, std::string_view type, Index item_bytes,
                            const std::vector<Index>& shape) {
  constexpr Index kZip64From = 0xffff'ffff;
  check(owed_ == 0);
  const std::string preamble = npy_preamble(type, shape);
  owed_ = item_bytes;
  for (const Index extent : shape) owed_ *= extent;
  owed_ += std::ssize(preamble);

  zip_fileinfo info{};
  info.tmz_date.tm_year = 1980;  // The earliest date of the format.
  info.tmz_date.tm_mday = 1;
  // This closes the entry before it.
  check(zipOpenNewFileInZip64(zip_, (name + ".npy").c_str(), &info, nullptr, 0, nullptr, 0, nullptr, /*method=*/0,
                              /*level=*/0, owed_ >= kZip64From ? 1 : 0) == ZIP_OK);
  append_bytes(preamble);
}

void NpzWriter::append_bytes(std::string_view bytes) {
  constexpr std::size_t kPiece = 1 << 30;  // minizip counts in 32 bits.
  owed_ -= std::ssize(bytes);
  for (std::size_t first = 0; first < bytes.size(); first += kPiece) {
    const std::string_view piece = bytes.substr(first, kPiece);
    check(zipWriteInFileInZip(zip_, piece.data(), piece.size()) == ZIP_OK);
  }
}

void NpzWriter::finish() {
  check(owed_ == 0);
  check(zipClose(std::exchange(zip_, nullptr), kSignature) == ZIP_OK);
}

bool is_our_npz(const std::filesystem::path& path) {
  std::string tail(std::string_view(kSignature).size(), '\0');
  std::ifstream file(path, std::ios::binary);
  return file.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail)) && tail == kSignature;
}

}  // namespace haarflow
