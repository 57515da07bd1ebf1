// What the tests of the readers and of the inputs share.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "haarflow/error.hpp"
#include "haarflow/monitor.hpp"
#include "tests/support/files.hpp"

namespace haarflow::test {

using Values = std::vector<double>;
using Phrases = std::initializer_list<std::string_view>;

inline ::testing::AssertionResult mentions(const std::string& message, Phrases phrases) {
  for (const std::string_view phrase : phrases) {
    if (message.find(phrase) == std::string::npos) {
      return ::testing::AssertionFailure() << '"' << phrase << "\" is not in: " << message;
    }
  }
  return ::testing::AssertionSuccess();
}

/// Whether `call` throws InvalidArgument with all of the phrases.
template <class Call>
::testing::AssertionResult refuses(const Call& call, Phrases phrases) {
  try {
    call();
  } catch (const InvalidArgument& error) {
    return mentions(error.what(), phrases);
  }
  return ::testing::AssertionFailure() << "it was accepted";
}

/// A folder to write in, and a monitor that keeps the warnings.
class WithFiles : public ::testing::Test {
 protected:
  /// The name says nothing about the format, which must be told by content.
  std::filesystem::path file(std::string_view bytes) const { return folder.write("sample.dat", bytes); }

  /// Whether there is one warning, with all of the phrases. It forgets the warnings.
  ::testing::AssertionResult warned(Phrases phrases) {
    const std::vector<std::string> seen = std::exchange(warnings, {});
    if (seen.size() != 1) return ::testing::AssertionFailure() << "the warnings are " << ::testing::PrintToString(seen);
    return mentions(seen[0], phrases);
  }

  /// A warning that no test asked for is a fault.
  void TearDown() override { EXPECT_EQ(warnings, std::vector<std::string>()); }

  TemporaryFolder folder;
  std::vector<std::string> warnings;
  Monitor monitor =
      Monitor{.progress = {}, .warning = [this](const std::string& message) { warnings.push_back(message); }};
};

}  // namespace haarflow::test
