#include "host/cli/flow_arguments.hpp"

#include <fmt/ranges.h>

#include "host/cli/inputs.hpp"

namespace haarflow::cli {

void add_data(Parser& parser, DataArguments& arguments, bool test) {
  parser.section("Data: an EMNIST download or its CSV, 28 x 28 images in IDX or .npy, or a table");
  parser.text("--data", "PATH", arguments.data, "The file or folder");
  parser.require("--data");
  if (test) parser.text("--test", "PATH", arguments.test, "Rows that are not trained on [a download's test images]");
  parser.text("--split", "NAME", arguments.options.split, "Of an EMNIST download [digits]");
  parser.choice("transpose", arguments.options.transpose, "Swap each image's rows and columns [for EMNIST]");
  add_text_options(parser, arguments.options.file);
}

std::string coupling_list() { return fmt::to_string(fmt::join(list_couplings(), ", ")); }

void add_training(Parser& parser, TrainOptions& options) {
  parser.number("--bins", options.bins, "Of a spline [8]");
  parser.number("--components", options.components,
                "Of flowpp and naf [4]; the polynomials of sos [3]; the embedding of umnn [8]");
  parser.number("--degree", options.degree, "Of the polynomials of sos [4]");
  parser.number("--bound", options.bound, "The splines, sos and umnn are linear beyond -X and X [4]");
  parser.number("--hidden", options.hidden, "The width of dense subnets [392 for images; else 64, or D if larger]");
  parser.choice("whiten", options.whiten, "A fixed Cholesky layer in front [for tables]");
  parser.number("--noise", options.noise, "The deviation of what is added at each use [0.1 for images; else 0]");
  parser.section("Training");
  parser.number("--epochs", options.epochs, "Passes through the data");
  parser.number("--steps", options.steps, "Steps, in place of --epochs");
  parser.number("--batch", options.batch, "Rows in a step");
  parser.number("--lr", options.lr, "Adam's rate");
  parser.text("--schedule", "NAME", options.schedule, "constant, or thirds: tenfold lower after each third [thirds]");
  parser.number("--validation", options.validation,
                "The share of rows that choose the model [0.1 for a table without --test; else 0]");
  parser.number("--limit", options.limit, "Use only the first rows of --data");
}

void check_training(const Parser& parser) {
  if (parser.given("--epochs") && parser.given("--steps")) {
    throw InvalidArgument("--epochs and --steps both set the run's length; give one");
  }
}

Dataset load_data(const DataArguments& arguments, const Monitor& monitor) {
  return Dataset::read(arguments.data, arguments.options, monitor);
}

std::optional<Dataset> load_test(const DataArguments& arguments, const Dataset& data, const Monitor& monitor) {
  if (arguments.test.empty() && !Dataset::has_test_images(arguments.data, arguments.options)) return std::nullopt;
  return data.read_test(arguments.test.empty() ? arguments.data : arguments.test, arguments.options, monitor);
}

}  // namespace haarflow::cli
