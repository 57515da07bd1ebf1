// A sweep's inputs.csv, thinned as it streams by to what a picture can show.
#pragma once

#include <string>
#include <vector>

#include "host/report/figure.hpp"
#include "host/report/saved_csv.hpp"

namespace haarflow::figures {

struct InputCurve {
  struct Layer {
    double layer;
    double s_mean;  ///< Over all of its trajectories.
    double theorem3;
    bool whole;  ///< Every trajectory of the input took this step.
  };

  Index input = 0;
  std::string label;  ///< From the file: to be compared, and never shown.
  /// Layers 0 and 1, those that Thinning keeps, the last whole one and the last; as far as any trajectory came.
  std::vector<Layer> layers = {};
};

struct InputCurves {
  /// `counts` is that column of layers.csv, which inputs.csv must agree with.
  InputCurves(const SavedRun& run, const std::vector<double>& counts);

  /// A sentence that tells what is left out, with a space before it; or nothing.
  std::string thinning_note() const;

  Index inputs = 0;      ///< In the file.
  Index input_step = 1;  ///< `curves` holds the inputs whose number is a multiple of this.
  Index last_layer = 0;  ///< That any trajectory reached.
  std::vector<InputCurve> curves;
};

/// The rows that inputs.csv has for each input, in a sweep of so many layers.
Index rows_of_each_input(const SavedRun& run, Index layers);

/// Without the key `s_over_all`, a folder has S over the `count` trajectories that took a step. This is its mean over
/// `all`, with 0 for the others, and the note tells the user so.
inline double mean_over_all(double mean, double count, double all) { return count > 0 ? mean * (count / all) : 0; }
std::string correction_note(const SavedRun& run);

/// Theorem 3's bound beside the mean of S. Unless `is_haar`, it is only a reference.
Figure theorem3_figure(const InputCurves& inputs, bool is_haar);

}  // namespace haarflow::figures
