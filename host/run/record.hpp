// The content of run.json.
#pragma once

#include "haarflow/device.hpp"
#include "host/core/fields.hpp"

namespace haarflow {

/// The number of the layout of run.json and of the files beside it.
inline constexpr int kRunFormat = 1;

/// What run.json says, apart from what the folder knows itself.
struct RunRecord {
  RecordFields options;
  std::string backend;
  std::string device;
  std::vector<SourceFile> inputs;
  double seconds = 0;
  RecordFields results;  ///< The command's own keys; "blocks.median" is "median" inside "blocks".
};

/// Of a run on this device, with these options and its threads.
inline RunRecord begin_record(const Device& device, std::vector<SourceFile> inputs,
                              std::initializer_list<RecordFields> options) {
  return {joined({joined(options), {{"threads", Index{device.threads()}}}}),
          device.backend(),
          device.name(),
          std::move(inputs),
          0,
          {}};
}

/// The rest.
struct RunHeader {
  std::string command = {};
  std::string out = {};
  std::vector<std::string> files = {};
  bool complete = false;
};

/// A run.json as it was found.
struct FoundRecord {
  /// Why it cannot be taken as it is. The header is there if the fault is only the format.
  enum class Fault { kNone, kNotJson, kForeign, kFileList, kFormat };

  Fault fault = Fault::kNone;
  RunHeader header = RunHeader();
  std::string text = {};
};

FoundRecord find_record(const std::filesystem::path& path);

std::string record_text(const RunHeader& header, const RunRecord& record);

/// `text` with another list of files.
std::string with_files(const std::string& text, const std::vector<std::string>& files);

/// `text` is from one of the above. What is missing or of no type of a RecordValue is left out.
RunRecord parse_record(const std::string& text);

/// Null if there is no such key.
RecordValue field(const RecordFields& fields, std::string_view key);
/// Replaces its value, or adds it.
void set_field(RecordFields& fields, const std::string& key, RecordValue value);

}  // namespace haarflow
