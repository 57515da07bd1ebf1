// A user's program. It prints the paper's sweep as the command does: layer, count, mean S, mean ratio.
#include <cstdio>
#include <haarflow/haarflow.hpp>

int main() {
  haarflow::Device device;
  const auto inputs = haarflow::Inputs::families({});
  try {
    haarflow::sweep(device, inputs, {.layers = -1});
    return 1;
  } catch (const haarflow::InvalidArgument& error) {  // Its type must cross the library's edge.
    std::printf("refused: %s\n", error.what());
  }
  const haarflow::SweepResult result = haarflow::sweep(device, inputs, {.no_bounds = true});
  int layer = 0;
  for (const haarflow::LayerStatistics& row : result.layers) {
    std::printf("%d %lld %.3e %.4f\n", layer++, static_cast<long long>(row.count), row.s.mean, row.ratio.mean);
  }
}
