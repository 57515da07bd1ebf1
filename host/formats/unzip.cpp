// Reading a zip archive in place.
#include <unzip.h>
#include <fstream>
#include "host/formats/zip.hpp"

namespace haarflow {
namespace {

constexpr std::string_view kZipMagic = "PK\x03\x04";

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

}  // namespace

bool is_zip(const std::filesystem::path& path) {
  std::error_code ignored;
  std::string start(kZipMagic.size(), '\0');
  return path != "-" && is_regular_file(path, ignored) && std::ifstream(path).read(start.data(), std::ssize(start)) &&
         start == kZipMagic;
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

}  // namespace haarflow
