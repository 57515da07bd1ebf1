#include "host/formats/binary.hpp"

namespace haarflow {
namespace {

/// IEEE binary16: a sign, 5 bits of exponent and 10 of fraction.
struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : kNaN;
    return bits >> 15 != 0 ? -magnitude : magnitude;
  }
};

struct Boolean {
  std::uint8_t byte;

  explicit operator double() const { return byte != 0 ? 1 : 0; }
};

template <class Stored, bool kSwapped>
void convert(const char* stored, std::span<double> values) {
  for (double& value : values) {
    std::array<char, sizeof(Stored)> bytes;
    std::memcpy(bytes.data(), stored, sizeof(Stored));
    if constexpr (kSwapped) std::ranges::reverse(bytes);
    Stored number;
    std::memcpy(&number, bytes.data(), sizeof(Stored));
    value = static_cast<double>(number);
    stored += sizeof(Stored);
  }
}

using Converter = void (*)(const char*, std::span<double>);

/// The converter of the first of these types that has the right size, or null.
template <class Stored, class... Others>
Converter converter_among(const NumberType& type) {
  if (type.bytes == sizeof(Stored)) {
    const bool swapped = type.big_endian != (std::endian::native == std::endian::big);
    return swapped ? convert<Stored, true> : convert<Stored, false>;
  }
  if constexpr (sizeof...(Others) > 0) return converter_among<Others...>(type);
  return nullptr;
}

Converter converter_of(const NumberType& type) {
  switch (type.kind) {
    case NumberType::Kind::kBool:
      return converter_among<Boolean>(type);
    case NumberType::Kind::kSigned:
      return converter_among<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(type);
    case NumberType::Kind::kUnsigned:
      return converter_among<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(type);
    case NumberType::Kind::kFloat:
      return converter_among<Half, float, double, long double>(type);
  }
  return nullptr;
}

// NumPy's .npy: the magic, two version bytes, a little-endian length of 2 bytes (version 1) or 4, and a Python dict
// such as {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }.

constexpr Index kMaxHeaderBytes = 1 << 20;
constexpr Index kMaxAxes = 64;  // NumPy's own limit.
constexpr std::string_view kSaveAsFloats = "save a plain array of numbers, such as array.astype(float)";

class DictParser {
 public:
  DictParser(std::string_view text, const StoredFile& file) : rest_(text), file_(file) {}

  BinaryHeader parse() {
    std::set<std::string_view> keys;
    expect("{");
    parse_list("}", [&] {
      const std::string_view key = take_string();
      if (!keys.insert(key).second) refuse("each key once");
      expect(":");
      parse_value(key);
    });
    skip_spaces();
    if (keys.size() != 3) refuse("'descr', 'fortran_order' and 'shape'");
    if (!rest_.empty()) refuse("its end");
    return header_;
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    file_.refuse("the .npy header is malformed: expected {} at {}; save the array again with numpy.save", expected,
                 quote(rest_));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(token);
  }

  /// Items parted by commas, with or without a last comma, up to `close`.
  template <class ParseItem>
  void parse_list(std::string_view close, const ParseItem& parse_item) {
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view take_string() {
    const char mark = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(mark);
    if (mark == '\0' || end == std::string_view::npos) refuse("a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void parse_value(std::string_view key) {
    if (key == "descr") {
      if (accept("[")) file_.refuse("holds a structured array; {}", kSaveAsFloats);
      read_type(take_string());
    } else if (key == "fortran_order") {
      header_.fortran_order = accept("True");
      if (!header_.fortran_order && !accept("False")) refuse("True or False");
    } else if (key == "shape") {
      expect("(");
      parse_list(")", [&] { parse_size(); });
    } else {
      refuse("the value of 'descr', 'fortran_order' or 'shape'");
    }
  }

  void parse_size() {
    Index size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) refuse("a size from 0 to 2^63 - 1");
    if (std::ssize(header_.shape) == kMaxAxes) refuse(fmt::format("at most {} axes", kMaxAxes));
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 wrote long integers so.
    header_.shape.push_back(size);
  }

  void read_type(std::string_view descr) {
    std::string_view code = descr;
    if (parse_type(code, header_)) return;
    code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
    const char* what = code.starts_with('O') ? "Python objects" : code.find_first_of("SU") == 0 ? "strings" : "values";
    file_.refuse("holds {} of type {}, which haarflow does not read; {}", what, quote(descr), kSaveAsFloats);
  }

  std::string_view rest_;
  const StoredFile& file_;
  BinaryHeader header_;
};

/// The next `count` bytes of the header, valid until the stream is used again.
std::string_view take(ByteStream& stream, Index count) {
  const std::string_view bytes = stream.peek(count);
  if (std::ssize(bytes) < count) stream.file().refuse("the .npy header is cut short; save or copy the file again");
  stream.skip(count);
  return bytes;
}

// IDX, the format of MNIST: two zero bytes, a type code, the number of axes, and a 32-bit size for each. It is
// big-endian throughout.

constexpr Index kWordBytes = 4;

std::optional<NumberType> type_of(char code) {
  using enum NumberType::Kind;
  constexpr std::tuple<char, NumberType::Kind, int> kTypes[] = {{0x08, kUnsigned, 1}, {0x09, kSigned, 1},
                                                                {0x0B, kSigned, 2},   {0x0C, kSigned, 4},
                                                                {0x0D, kFloat, 4},    {0x0E, kFloat, 8}};
  for (const auto& [known, kind, bytes] : kTypes) {
    if (code == known) return NumberType{kind, bytes, true};
  }
  return std::nullopt;
}

}  // namespace

bool NumberType::is_supported() const { return converter_of(*this) != nullptr; }

double NumberType::rounding() const {
  if (kind != Kind::kFloat) return 0;
  return bytes == 2 ? 0x1p-10 : bytes == 4 ? 0x1p-23 : 0x1p-52;
}

void NumberType::decode(const char* stored, std::span<double> values) const {
  const Converter converter = converter_of(*this);
  converter(stored, values);
}

bool parse_type(std::string_view code, BinaryHeader& header) {
  NumberType& type = header.type;
  type.big_endian = code.starts_with('>') || (!code.starts_with('<') && std::endian::native == std::endian::big);
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);

  constexpr std::string_view kLetters = "biufc";
  using enum NumberType::Kind;
  constexpr NumberType::Kind kKinds[] = {kBool, kSigned, kUnsigned, kFloat, kFloat};
  const std::size_t letter = code.empty() ? std::string_view::npos : kLetters.find(code[0]);
  if (letter == std::string_view::npos) return false;
  type.kind = kKinds[letter];
  header.is_complex = code[0] == 'c';
  type.bytes = number_from<int>(code.substr(1)).value_or(0) / (header.is_complex ? 2 : 1);
  return (!header.is_complex || code == "c8" || code == "c16") && type.is_supported();
}

BinaryHeader read_npy_header(ByteStream& stream) {
  take(stream, std::ssize(kNpyMagic));
  const std::string_view version = take(stream, 2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    stream.file().refuse("is .npy version {}.{}, and only 1.0 to 3.0 are read; save it with numpy.save", major, minor);
  }
  Index length = 0;
  int shift = 0;
  for (const char byte : take(stream, major == 1 ? 2 : 4)) {
    length |= Index{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  if (length > kMaxHeaderBytes) {
    stream.file().refuse(
        "the .npy header claims to be {} bytes long, which no array of numbers needs; save or copy the file again",
        length);
  }
  return DictParser(take(stream, length), stream.file()).parse();
}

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
