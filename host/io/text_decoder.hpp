#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>

#include "host/io/byte_stream.hpp"

namespace haarflow {

/// iconv's name for the UTF-16 that a file starts with, or null if it is not UTF-16.
const char* utf16_encoding(std::string_view start);

/// The text of a stream as UTF-8. Anything but UTF-16 passes as it is, since numbers are ASCII in every code page.
class TextDecoder {
 public:
  explicit TextDecoder(ByteStream& stream);

  /// The next bytes, without taking them: at least one, or none at the end. Valid until the next peek().
  std::string_view peek();
  void skip(Index count) { begin_ += count; }

 private:
  void refill();

  ByteStream& stream_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_;
  std::string text_;
  Index begin_ = 0;
};

}  // namespace haarflow
