// Users' bytes, made safe to show in a message.
#pragma once

#include <string>
#include <string_view>

namespace haarflow {

/// `bytes` with control characters, invisible characters and invalid UTF-8 written as \xNN.
std::string printable(std::string_view bytes);

/// Only invalid UTF-8 is written so.
std::string valid_utf8(std::string_view bytes);

/// printable(), cut to about 40 bytes, in single quotes.
std::string quote(std::string_view bytes);

}  // namespace haarflow
