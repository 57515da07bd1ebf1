// The options that the flow commands share.
#pragma once

#include <optional>
#include <string>

#include "haarflow/flow.hpp"
#include "host/cli/parser.hpp"

namespace haarflow::cli {

struct DataArguments {
  std::string data;
  std::string test;
  DatasetOptions options;
};

/// --data, which is required, and how it is read; with `test`, --test too.
void add_data(Parser& parser, DataArguments& arguments, bool test);

/// For --help.
std::string coupling_list();

/// All of TrainOptions but the coupling, the depth and the seed, under the heading that the caller has set.
void add_training(Parser& parser, TrainOptions& options);
/// Refuses what contradicts itself.
void check_training(const Parser& parser);

Dataset load_data(const DataArguments& arguments, const Monitor& monitor);
/// Those of --test, or else the test images of a download in --data, if there are any.
std::optional<Dataset> load_test(const DataArguments& arguments, const Dataset& data, const Monitor& monitor);

}  // namespace haarflow::cli
