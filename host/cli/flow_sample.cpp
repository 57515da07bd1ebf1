#include "haarflow/flow.hpp"
#include "host/cli/console.hpp"
#include "host/cli/json.hpp"
#include "host/cli/signals.hpp"
#include "host/cli/text.hpp"

namespace haarflow::cli {

std::string flow_sample_command(Words words) {
  CommonArguments common;
  std::filesystem::path folder;
  std::filesystem::path latents;
  SampleOptions options;
  Parser parser("flow sample", "runs/mine --count 1000 --out new.csv");
  parser.text("DIR", "", folder, "The folder that `haarflow flow train` wrote, or its model.safetensors");
  parser.require("DIR");
  parser.section("Latents");
  parser.number("--count", options.count, "Rows to draw");
  parser.number("--temperature", options.temperature,
                "The latents' deviation; 1 is the fitted density itself [1; for images 0.7]");
  parser.text("--latents", "FILE", latents, "Take these instead, as `haarflow flow evaluate --latents` writes them");
  parser.common(common, "The .npy, .csv or, for images, .png file to write");
  parser.require("--out");
  if (auto text = parser.parse(words)) return *text;
  for (const char* name : {"--count", "--temperature"}) {
    if (!latents.empty() && parser.given(name)) {
      throw InvalidArgument(fmt::format("{} is for drawing new latents, so it cannot go with --latents", name));
    }
  }
  options.seed = common.seed;

  Console console(common);
  const Flow flow = Flow::load(folder);
  Device& device = console.open_device(Console::Precision::kSingle);
  defer_signals();
  const std::int64_t count = write_samples(device, flow, options, common.output, latents, console.monitor());
  const double temperature = options.temperature.value_or(flow.default_temperature());
  const std::string out = common.output.out.string();
  if (common.json) {
    return to_text({{"version", version()},
                    {"command", "flow sample"},
                    {"out", out},
                    {"backend", device.backend()},
                    {"device", device.name()},
                    {"dim", flow.dim()},
                    {"count", count},
                    {"temperature", latents.empty() ? Json(temperature) : Json()}});
  }
  if (common.quiet) return "";
  const std::string origin = latents.empty() ? fmt::format("at temperature {}", temperature) : "from the latents";
  return fmt::format("Wrote {}: {} {}\n", printable(out), counted(count, flow.is_images() ? "image" : "row"), origin);
}

}  // namespace haarflow::cli
