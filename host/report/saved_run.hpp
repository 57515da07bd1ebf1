#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "haarflow/monitor.hpp"

namespace haarflow::figures {

/// A run folder as it is on disk. Anyone may have edited it, so none of its text is trusted.
class SavedRun {
 public:
  /// A value of run.json. Its key is dotted, as in "options.layers" or "inputs.0.path".
  struct Field {
    std::string key;
    std::string text;  ///< Empty for null; the items of a list are joined by commas.
    double number;     ///< NaN unless it is a number; 1 or 0 for true or false.
  };

  /// `record` is the text of run.json, which RunFolder has checked.
  SavedRun(std::filesystem::path folder, const std::string& record, const Monitor& monitor);

  const std::filesystem::path& folder() const { return folder_; }
  const Monitor& monitor() const { return monitor_; }
  const std::vector<Field>& fields() const { return fields_; }

  /// Empty if the key is missing or null.
  std::string text(std::string_view key) const;
  /// NaN if the key is missing or null. Throws InvalidArgument if it holds something else than a number.
  double number_or_nan(std::string_view key) const;
  /// Throws InvalidArgument unless it is a number.
  double number(std::string_view key) const;
  bool is_set(std::string_view key) const { return number_or_nan(key) == 1; }

  /// The path of one of the run's files. Throws InvalidArgument if it is missing, or is a folder, a pipe or the like.
  std::filesystem::path plain_file(std::string_view name) const;

  /// Throws InvalidArgument: "FOLDER/`file` `fault`", and the way out.
  [[noreturn]] void refuse(std::string_view file, std::string_view fault) const;

 private:
  const Field* find(std::string_view key) const;

  std::filesystem::path folder_;
  const Monitor& monitor_;
  std::vector<Field> fields_;
};

}  // namespace haarflow::figures
