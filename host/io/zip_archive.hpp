// Reads a zip archive in place. A cut or corrupt one throws InvalidArgument.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "host/io/stored_file.hpp"

namespace haarflow {

/// Whether `path` is a plain file that starts as a zip archive does.
bool is_zip(const std::filesystem::path& path);

/// The names of the members, with their folders.
std::vector<std::string> list_zip(const std::filesystem::path& path);

/// The member's checksum is tested when it has been read to its end.
ArchiveMember open_zip_member(const std::filesystem::path& path, const std::string& name);

}  // namespace haarflow
