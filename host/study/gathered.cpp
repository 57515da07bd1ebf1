#include "host/study/gathered.hpp"

#include <cmath>
#include <set>

#include "host/core/monitor.hpp"
#include "host/core/s_floor.hpp"
#include "host/io/array_writer.hpp"
#include "host/io/csv_writer.hpp"
#include "host/study/samples.hpp"

namespace haarflow {

void Gathered::add_saved(const std::filesystem::path& study) {
  for (const NetworkId& id : networks_in(study)) {
    if (std::optional<Scores> scores = NetworkFolder(study, id).saved_scores(outline_)) add(std::move(*scores));
  }
}

void Gathered::add(Scores scores) {
  const StudyRow& row = scores.row;
  scores_[{row.coupling, row.depth, row.run}] = {row, scores.dim};
  Scores& shown = shown_[{row.coupling, row.depth, 0}];
  if (shown.diverged() || (!scores.diverged() && row.run < shown.row.run)) shown = std::move(scores);
}

Study Gathered::result() const {
  const auto dim = static_cast<double>(outline_.dim);
  const auto rows = static_cast<double>(outline_.test_rows);
  Study study;
  for (const auto& [id, scores] : scores_) {
    study.rows.push_back(scores.row);
    study.diverged += scores.diverged() ? 1 : 0;
  }
  study.test_rows = outline_.test_rows;
  study.s_floor = rows > dim ? s_floor_of(dim, rows) : NAN;
  study.noise = outline_.noise;
  return study;
}

void Gathered::check_dims(const Monitor& monitor) const {
  std::set<Index> dims;
  for (const auto& [id, scores] : scores_) {
    if (!scores.diverged()) dims.insert(scores.dim);
  }
  if (dims.size() <= 1) return;
  warn(monitor,
       "some networks left out a column that is constant or dependent in their training rows, so their scores "
       "cannot be compared with the others'; --drop that column");
}

void Gathered::add_files(RunFolder& folder) const {
  CsvWriter csv(folder.add("study.csv"), "depth,run,loss,s,g_plus_entropy,next_bound,coupling");
  for (const auto& [id, scores] : scores_) {
    csv.row(id.depth, id.run, scores.row.loss, scores.row.s, scores.row.g_plus_entropy, scores.row.next_bound,
            id.coupling);
  }
  csv.flush();
  if (!outline_.images) return;

  const ArrayWriter samples({{std::ssize(shown_), kStudySamples, kImageSide, kImageSide}}, folder.add("samples.npy"));
  const std::vector<double> none(kStudySamples * kImageDim, NAN);
  Index first = 0;
  for (const auto& [id, scores] : shown_) {
    samples.write<double>(first, scores.diverged() ? none : scores.samples);
    first += std::ssize(none);
  }
}

}  // namespace haarflow
