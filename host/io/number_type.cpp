#include "host/io/number_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace haarflow {
namespace {

/// IEEE binary16: a sign, 5 bits of exponent and 10 of fraction.
struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) {
      magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
    }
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

}  // namespace haarflow
