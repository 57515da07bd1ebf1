// IDX, the format of MNIST: two zero bytes, a type code, the number of axes, and a 32-bit size for each. It is
// big-endian throughout.
#include <optional>

#include "host/io/binary_header.hpp"

namespace haarflow {
namespace {

constexpr Index kWordBytes = 4;

std::optional<NumberType> type_of(char code) {
  using enum NumberType::Kind;
  switch (code) {
    case 0x08:
      return NumberType{kUnsigned, 1, true};
    case 0x09:
      return NumberType{kSigned, 1, true};
    case 0x0B:
      return NumberType{kSigned, 2, true};
    case 0x0C:
      return NumberType{kSigned, 4, true};
    case 0x0D:
      return NumberType{kFloat, 4, true};
    case 0x0E:
      return NumberType{kFloat, 8, true};
    default:
      return std::nullopt;
  }
}

}  // namespace

bool is_idx(std::string_view start) {
  return std::ssize(start) >= kWordBytes && start[0] == 0 && start[1] == 0 && type_of(start[2]) && start[3] != 0;
}

BinaryHeader read_idx_header(ByteStream& stream) {
  const Index length = kWordBytes * (1 + static_cast<unsigned char>(stream.peek(kWordBytes)[3]));
  const std::string_view bytes = stream.peek(length);
  if (std::ssize(bytes) < length) stream.file().refuse("the IDX header is cut short; download or copy the file again");

  BinaryHeader header = {.type = type_of(bytes[2]).value()};
  for (Index word = kWordBytes; word < length; word += kWordBytes) {
    Index size = 0;
    for (const char byte : bytes.substr(word, kWordBytes)) size = size << 8 | static_cast<unsigned char>(byte);
    header.shape.push_back(size);
  }
  stream.skip(length);
  return header;
}

}  // namespace haarflow
