#include "host/formats/binary.hpp"
#include "host/formats/text_cells.hpp"

namespace haarflow {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view bytes;
  std::string_view what;
  std::string_view way_out;
  std::size_t offset = 0;
};

constexpr std::string_view kMarkup = "an HTML or XML page";
constexpr std::string_view kSaveAgain = "save the numbers as CSV or .npy";
constexpr std::string_view kUnpack = "unpack it first (only gzip is read as it is)";
constexpr std::string_view kSaveAsUtf8 = "save it as UTF-8";

constexpr std::array kForeign = {
    Signature{"PK\x03\x04"sv, "a zip archive, such as .xlsx, .ods, a piped .npz or PyTorch's .pt",
              "save the sheet as CSV or the array as .npy, or unzip it"},
    Signature{"PK\x05\x06"sv, "an empty zip archive", kSaveAgain},
    Signature{"\xD0\xCF\x11\xE0"sv, "an Excel .xls or other Office file", kSaveAgain},
    Signature{"MATLAB 5.0 MAT"sv, "a MATLAB .mat file", kSaveAgain},
    Signature{"MATLAB 7.3 MAT"sv, "a MATLAB .mat file", kSaveAgain},
    Signature{"\x89HDF"sv, "an HDF5 file", kSaveAgain},
    Signature{"PAR1\x15"sv, "a Parquet file", kSaveAgain},
    Signature{"ARROW1\0"sv, "an Arrow or Feather file", kSaveAgain},
    Signature{"SQLite format 3\0"sv, "an SQLite database", kSaveAgain},
    Signature{"RDX3\nX\n"sv, "an R data file", kSaveAgain},
    Signature{"X\n\0\0\0"sv, "an R data file", kSaveAgain},
    Signature{"\x80\x04\x95"sv, "a Python pickle", kSaveAgain},
    Signature{"\x80\x05\x95"sv, "a Python pickle", kSaveAgain},
    Signature{"%PDF-"sv, "a PDF document", kSaveAgain},
    Signature{"\x89PNG"sv, "a PNG image", kSaveAgain},
    Signature{"\xFF\xD8\xFF"sv, "a JPEG image", kSaveAgain},
    Signature{"1AY&SY"sv, "compressed with bzip2", kUnpack, 4},
    Signature{"\xFD\x37zXZ\0"sv, "compressed with xz", kUnpack},
    Signature{"\x28\xB5\x2F\xFD"sv, "compressed with zstd", kUnpack},
    Signature{"\x04\x22\x4D\x18"sv, "compressed with lz4", kUnpack},
    Signature{"\x1F\x9D"sv, "compressed with compress (.Z)", kUnpack},
    Signature{"\x1F\x8B"sv, "gzipped twice", "gunzip it once"},
    Signature{"7z\xBC\xAF"sv, "a 7-Zip archive", kUnpack},
    Signature{"Rar!\x1A"sv, "a RAR archive", kUnpack},
    Signature{"ustar\0"sv, "a tar archive", kUnpack, 257},
    Signature{"ustar  \0"sv, "a tar archive", kUnpack, 257},
    Signature{"\xFF\xFE\0\0"sv, "UTF-32 text", kSaveAsUtf8},
    Signature{"\0\0\xFE\xFF"sv, "UTF-32 text", kSaveAsUtf8},
    Signature{"version https://git-lfs"sv, "a Git LFS pointer", "fetch the data with git lfs pull"},
};

bool is_binary(char byte) {
  constexpr char kCtrlZ = 0x1A;
  return static_cast<unsigned char>(byte) < ' ' && (byte < '\t' || byte > '\r') && byte != kCtrlZ;
}

bool is_markup(std::string_view start) {
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  const std::string tag = lower_case(start.substr(0, 9));
  constexpr std::array kTags = {"<!doctype"sv, "<html"sv, "<head"sv, "<body"sv, "<table"sv, "<?xml"sv, "<!--"sv};
  return std::ranges::any_of(kTags, [&](std::string_view known) { return tag.starts_with(known); });
}

const Signature* find_signature(std::string_view start) {
  for (const Signature& signature : kForeign) {
    if (start.size() > signature.offset && start.substr(signature.offset).starts_with(signature.bytes))
      return &signature;
  }
  return nullptr;
}

}  // namespace

std::string_view name_foreign_format(std::string_view start) {
  if (const Signature* signature = find_signature(start)) return signature->what;
  return is_markup(start) ? kMarkup : "";
}

FileFormat detect_format(ByteStream& stream) {
  const std::string_view start = stream.peek(1024);
  const StoredFile& file = stream.file();
  if (start.empty()) file.refuse("is empty; check that it was written to the end");
  if (start.starts_with(kNpyMagic)) return FileFormat::kNpy;
  if (is_idx(start)) return FileFormat::kIdx;

  const auto refuse = [&](std::string_view what, std::string_view way_out) {
    file.refuse("is {}, which haarflow does not read; {}", what, way_out);
  };
  if (const Signature* signature = find_signature(start)) refuse(signature->what, signature->way_out);
  if (is_utf16(start)) return FileFormat::kText;
  if (std::ranges::any_of(start, is_binary)) {
    refuse("binary data other than .npy or IDX, or UTF-16 without a byte-order mark",
           "save the numbers as UTF-8 CSV or .npy");
  }
  if (is_markup(start)) refuse(kMarkup, "if it came from a download, fetch the raw file instead");
  return FileFormat::kText;
}

}  // namespace haarflow
