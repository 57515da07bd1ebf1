#include "host/io/text_decoder.hpp"

#include <fmt/format.h>

#include <cstdint>

#include "haarflow/error.hpp"

namespace haarflow {
namespace {

constexpr Index kStepBytes = 1 << 12;
constexpr std::size_t kProbeBytes = 8;

}  // namespace

const char* utf16_encoding(std::string_view start) {
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (start.starts_with("\xFE\xFF")) return "UTF-16BE";
  // Without a byte-order mark, it shows as ASCII with a zero in every other byte.
  if (start.size() < kProbeBytes) return nullptr;
  for (std::size_t i = 0; i < kProbeBytes; i += 2) {
    if ((start[i] == 0) == (start[i + 1] == 0) || (start[i] == 0) != (start[0] == 0)) return nullptr;
  }
  return start[0] == 0 ? "UTF-16BE" : "UTF-16LE";
}

TextDecoder::TextDecoder(ByteStream& stream) : stream_(stream), converter_(nullptr, iconv_close) {
  const char* encoding = utf16_encoding(stream.peek(kProbeBytes));
  if (encoding == nullptr) return;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw RuntimeFailure(fmt::format("{}: this system cannot decode UTF-16; save it as UTF-8", stream.file().name()));
  }
  converter_.reset(converter);
}

std::string_view TextDecoder::peek() {
  if (begin_ == std::ssize(text_)) refill();
  return std::string_view(text_).substr(begin_);
}

void TextDecoder::refill() {
  const std::string_view bytes = stream_.peek(kStepBytes);
  begin_ = 0;
  if (!converter_ || bytes.empty()) {
    text_ = bytes;
    return stream_.skip(std::ssize(bytes));
  }
  text_.resize(2 * bytes.size());
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it.
  char* to = text_.data();
  std::size_t unread = bytes.size();
  std::size_t room = text_.size();
  // It stops before a character that is cut or invalid. A cut one is whole in the next step; any other stops it again.
  iconv(converter_.get(), &from, &unread, &to, &room);
  if (unread == bytes.size()) {
    stream_.file().refuse(fmt::format("its UTF-16 text is cut or invalid at byte {}; save it again, best as UTF-8",
                                      stream_.offset() + 1));
  }
  text_.resize(text_.size() - room);
  stream_.skip(static_cast<Index>(bytes.size() - unread));
}

}  // namespace haarflow
