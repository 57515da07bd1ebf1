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
    double s_mean;
    double theorem3;
    bool whole;  ///< Every trajectory of the input took this step, so `s_mean` is the mean that Theorem 3 bounds.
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

/// Theorem 3's bound beside the mean of S.
Figure theorem3_figure(const InputCurves& inputs);

}  // namespace haarflow::figures
