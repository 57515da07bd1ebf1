#include "host/formats/zip.hpp"
#include <unzip.h>
#include <zip.h>
#include <fstream>

namespace haarflow {
namespace {

constexpr std::string_view kMagic = "PK\x03\x04";

void check_whole(bool is_whole, const std::filesystem::path& path) {
  if (!is_whole) reject("{}: the zip archive is corrupt; download or copy it again", printable(path.string()));
}

std::shared_ptr<void> open_zip(const std::filesystem::path& path) {
  unzFile zip = unzOpen64(path.c_str());
  if (zip == nullptr) {
    reject("{}: the zip archive is cut short: the list of files at its end is missing; download or copy it again",
           printable(path.string()));
  }
  return {zip, unzClose};
}

/// The archive's comment, which is the last thing in it.
constexpr const char* kSignature = "written by haarflow";

NpzWriter& writer_of(voidpf opaque) { return *static_cast<NpzWriter*>(opaque); }

}  // namespace

bool is_zip(const std::filesystem::path& path) {
  std::error_code ignored;
  return path != "-" && is_regular_file(path, ignored) && starts_with(path, kMagic);
}

std::vector<std::string> list_zip(const std::filesystem::path& path) {
  const std::shared_ptr<void> zip = open_zip(path);
  std::vector<std::string> names;
  int status = unzGoToFirstFile(zip.get());
  for (; status == UNZ_OK; status = unzGoToNextFile(zip.get())) {
    std::array<char, 256> name = {};  // minizip finds no member with a longer name.
    check_whole(
        unzGetCurrentFileInfo64(zip.get(), nullptr, name.data(), name.size() - 1, nullptr, 0, nullptr, 0) == UNZ_OK,
        path);
    names.emplace_back(name.data());
  }
  check_whole(status == UNZ_END_OF_LIST_OF_FILE, path);
  return names;
}

ArchiveMember open_zip_member(const std::filesystem::path& path, const std::string& name) {
  const std::shared_ptr<void> zip = open_zip(path);
  unz_file_info64 info = {};
  check_whole(unzLocateFile(zip.get(), name.c_str(), /*iCaseSensitivity=*/1) == UNZ_OK &&
                  unzGetCurrentFileInfo64(zip.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK,
              path);
  const bool encrypted = (info.flag & 1) != 0;
  if (encrypted || (info.compression_method != 0 && info.compression_method != Z_DEFLATED)) {
    reject("{}: {} is encrypted, or compressed by an unusual method; unzip it first", printable(path.string()),
           printable(name));
  }
  check_whole(unzOpenCurrentFile(zip.get()) == UNZ_OK, path);
  const auto read_some = [zip, path](std::span<char> bytes) -> Index {
    const int count = unzReadCurrentFile(zip.get(), bytes.data(), std::min<std::size_t>(bytes.size(), 1 << 30));
    check_whole(count > 0 || (count == 0 && unzCloseCurrentFile(zip.get()) == UNZ_OK), path);
    return count;
  };
  return {.path = fmt::format("{}/{}", path.string(), name), .read_some = read_some};
}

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
