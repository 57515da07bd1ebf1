// The command, run as a user runs it.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace haarflow::test {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Json = nlohmann::json;

inline std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// `line` with these options in place of its own of the same names. Each has one value.
inline std::string with(std::string line, const std::string& options) {
  for (const std::string& word : split(options, ' ')) {
    if (const std::size_t at = line.find(word + ' '); word.starts_with("--") && at != std::string::npos) {
      line.erase(at, line.find(' ', at + word.size() + 1) - at);
    }
  }
  return line + ' ' + options;
}

class Command : public ::testing::Test {
 protected:
  /// Starts a line of shell in the test's folder, where `haarflow` is the command.
  Process start(const std::string& line) const {
    return Process({"bash", "-c", "PATH=\"$0:$PATH\"; " + line, haarflow_command().parent_path()}, folder_.path());
  }
  Finished run(const std::string& arguments) const { return start("exec haarflow " + arguments).wait(); }
  Finished succeed(const std::string& arguments) const {
    Finished finished = run(arguments);
    EXPECT_EQ(finished.status, 0) << arguments << '\n' << finished.err;
    return finished;
  }
  /// Fails with one line that holds `cause`, and leaves the folder as it was.
  void expect_failure(const std::string& line, int status, const std::string& cause) const {
    SCOPED_TRACE(line);
    const std::set<std::string> before = files();
    const Finished finished = start(line + " --quiet").wait();
    EXPECT_EQ(finished.status, status);
    EXPECT_THAT(finished.err, ::testing::StartsWith("haarflow: error: "));
    EXPECT_THAT(finished.err, HasSubstr(cause));
    EXPECT_EQ(finished.out, "");
    EXPECT_EQ(files(), before);
  }
  /// Each pair is a command's arguments, and what its error says.
  void expect_refusals(const std::vector<std::pair<std::string, std::string>>& cases) const {
    for (const auto& [arguments, cause] : cases) expect_failure("haarflow " + arguments, 2, cause);
  }

  fs::path path(const std::string& name) const { return folder_.path() / name; }
  std::string read(const std::string& name) const { return read_file(path(name)); }
  void write(const std::string& name, const std::string& bytes) const { folder_.write(name, bytes); }
  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(folder_.path())) {
      names.insert(entry.path().lexically_relative(folder_.path()));
    }
    return names;
  }
  /// The cells of a row of a CSV file without quotes; the header is row 0.
  std::vector<std::string> row(const std::string& name, int index) const {
    return split(split(read(name), '\n').at(index), ',');
  }

 private:
  TemporaryFolder folder_;
};

inline const std::string kSmall = "sweep --dim 4 --vary 2 --rotations 3 --layers 2 --no-figures ";

}  // namespace haarflow::test
