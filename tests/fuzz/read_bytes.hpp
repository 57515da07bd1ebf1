#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "host/formats/table.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace haarflow::test {

/// Each aborts if its promise is broken.
void require(bool holds, std::string_view promise);
void check_message(std::string_view message);

/// The path of a file in memory, which each call overwrites.
std::string file_with(std::string_view bytes);

/// Reads `bytes` as a file: as an array, and as samples. A refusal is fine; it aborts if a reader breaks a promise.
void read_bytes(std::string_view bytes, ReadOptions options = {});

}  // namespace haarflow::test
