#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>

#include "haarflow/error.hpp"
#include "haarflow/report.hpp"
#include "haarflow/scan.hpp"
#include "haarflow/sweep.hpp"
#include "haarflow/text.hpp"
#include "host/formats/writer.hpp"
#include "host/report/page.hpp"
#include "host/run/folder.hpp"
#include "tests/support/files.hpp"

namespace haarflow::test {

/// Sets a variable of the environment for a while.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// One run folder, and a folder beside it for anything else.
class RunFixture : public ::testing::Test {
 protected:
  const std::filesystem::path& path() const { return folder.path(); }
  OutputOptions output(bool no_figures = true) const { return {path(), true, no_figures}; }
  std::string read(std::string_view name) const { return read_file(path() / name); }

  std::map<std::string, std::string> contents() const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(path())) {
      files[entry.path().filename()] = entry.is_regular_file() ? read_file(entry) : "";
    }
    return files;
  }

  /// Replaces every `from`, of which there must be one.
  void edit(std::string_view name, std::string_view from, std::string_view to) const {
    std::string text = read(name);
    ASSERT_NE(text.find(from), std::string::npos) << from;
    for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
    folder.write(name, text);
  }

  SweepRun small_sweep(const SweepOptions& options = {.layers = 3, .rotations = 4}) {
    return write_sweep(device, Inputs::from_spectra(std::vector<double>{1, 2, 3, 4, 1, 1, 1, 9}, 4), options, output());
  }

  /// An analysis of `data.csv` whose S halves with each block, from 1 down to the target of 0.25.
  std::string small_analysis(bool no_figures) {
    std::optional<RunFolder> run(std::in_place, "analyze", output(), std::vector<SourceFile>());
    CsvWriter csv(run->add("depth.csv"), "layer,count,s_mean,s_q25,s_median,s_q75,s_min,s_max,reached,theorem3");
    for (Index layer = 0; layer <= 3; ++layer) {
      const double s = std::pow(0.5, layer);
      csv.row(layer, Index{8}, s, 0.8 * s, 0.9 * s, 1.1 * s, 0.7 * s, 1.3 * s, layer < 2 ? 0 : layer / 3.0,
              std::sqrt(s));
    }
    csv.flush();
    const RunRecord record = {
        .options = {{"layers", std::int64_t{200}}, {"columns", std::vector<std::string>{"height"}}},
        .backend = "cpu",
        .device = "Some Processor",
        .inputs = {{"data.csv", "0123abcd", 99}},
        .results = {{"target", 0.25},
                    {"blocks.median", std::int64_t{2}},
                    {"blocks.q95", std::int64_t{3}},
                    {"blocks.guaranteed_log10", std::log10(4)}}};
    std::string run_json = run->commit(record);
    run.reset();
    if (!no_figures) add_figures(path(), run_json, monitor);
    return run_json;
  }

  TemporaryFolder folder;
  TemporaryFolder aside;
  Device device{DeviceOptions{.backend = "cpu", .threads = 2}};
  std::string warnings;
  Monitor monitor = Monitor{{}, [this](const std::string& warning) { warnings += warning; }};
};

}  // namespace haarflow::test
