// What a study consists of: its list of networks, and all that they share.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "haarflow/study.hpp"
#include "host/flow/plan.hpp"
#include "host/io/record_fields.hpp"
#include "host/io/source_file.hpp"

namespace haarflow {

struct NetworkId {
  /// Nothing unless `name` is a folder_name().
  static std::optional<NetworkId> from_folder_name(const std::string& name);
  /// Such as "rq-spline-depth04-run0".
  std::string folder_name() const;
  bool operator==(const NetworkId&) const = default;
  /// Couplings come in the order of their table, and not of the alphabet.
  std::strong_ordering operator<=>(const NetworkId& other) const;

  std::string coupling;
  Index depth = 0;
  Index run = 0;
};

/// What it takes to gather a study's results, without its data.
struct StudyOutline {
  std::string id;
  bool images = false;
  Index dim = 0;
  Index test_rows = 0;
  double noise = 0;
};

struct StudyPlan {
  /// Checks every option, and that the test rows suit the data. Throws InvalidArgument.
  StudyPlan(Device& device, const Dataset& training_data, const std::optional<Dataset>& test_data,
            const StudyOptions& given, const JobOptions& given_job, const Monitor& monitor);

  StudyOutline outline() const { return {id, data.is_images(), dim, test_rows, *training.options.noise}; }

  /// The shard's, in the order of work: run by run, so that a study that is stopped has whole curves.
  std::vector<NetworkId> networks() const;
  TrainOptions options_of(const NetworkId& network) const;
  Architecture architecture_of(const std::string& coupling, Index depth) const;

  Dataset data;
  std::optional<Dataset> test;
  StudyOptions options;  ///< The couplings and the depths are in order, each once.
  JobOptions job;
  std::vector<SourceFile> sources;

  TrainPlan training;  ///< Of the first coupling's deepest network, with the study's seed.
  Index dim = 0;       ///< The columns in use.
  Index test_rows = 0;

  RecordFields settings;  ///< The options that all networks share; a coupling's size is null at its default.
  std::string data_id;    ///< A hash of the data and the test rows.
  std::string id;         ///< A hash of that and the settings.
};

}  // namespace haarflow
