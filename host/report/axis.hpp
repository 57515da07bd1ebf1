// The range and the ticks of an axis.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "host/report/figure.hpp"

namespace haarflow::figures {

/// The values that an axis must hold.
struct Extent {
  /// Values that are not finite are passed over.
  void include(double value);
  bool empty() const { return low > high; }

  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double lowest_positive = std::numeric_limits<double>::infinity();
};

/// An axis as it is drawn. Places are linear: on a log axis they are decades.
struct Ruler {
  /// Makes about `most` labelled ticks, at most.
  Ruler(Scale scale, Extent extent, int most);

  double place(double value) const;

  bool log = false;
  double low = 0;
  double high = 1;
  double zero = kNone;  ///< Where a log axis puts 0, if it holds one.
  std::vector<Tick> ticks;
};

}  // namespace haarflow::figures
