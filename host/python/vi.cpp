// The work of vi. Each function takes its Python function's arguments as a dict.
#include "host/python/call.hpp"
#include "host/python/options.hpp"

namespace haarflow::python {
namespace {

nb::dict sides_of(const TheoremCheck& check) {
  return dict_of({{"left", check.left}, {"right", check.right}, {"holds", check.holds}});
}

nb::dict run_vi(nb::handle watcher, const nb::dict& given) {
  const std::filesystem::path path = to_path(given["data"], "data");
  std::string response;
  from_python(given["response"], "response", response);
  const auto model = read_options<RegressionOptions>(given);
  const auto reading = read_options<FileOptions>(given);
  const auto options = read_options<ViOptions>(given);
  const auto output = read_options<OutputOptions>(given);
  Call call(watcher);
  const Regression regression =
      call.run([&] { return Regression::read(path, response, model, reading, call.monitor()); });
  ViRun run = call.run([&]() -> ViRun {
    if (output.out.empty()) return {vi(call.device(), regression, options, call.monitor()), {}, {}};
    return write_vi(call.device(), regression, options, output, call.monitor());
  });
  ViResult& r = run.result;
  Array objective = {{std::ssize(r.descents), std::ssize(r.iterations)}, false, {}};
  for (const ViDescent& descent : r.descents) {
    objective.values.insert(objective.values.end(), descent.objective.begin(), descent.objective.end());
  }
  return dict_of({{"n", regression.rows()},
                  {"d", regression.dim()},
                  {"positive", regression.positive()},
                  {"noise_variance", r.noise_variance},
                  {"smoothness", r.smoothness},
                  {"convexity", r.convexity},
                  {"optimum", r.optimum},
                  {"posterior", dict_of({{"name", regression.names()},
                                         {"mean", to_numpy(std::move(r.mean))},
                                         {"sd", to_numpy(std::move(r.sd))}})},
                  {"factor", to_numpy(std::move(r.factor))},
                  {"checks", dict_of({{"theorem7", sides_of(r.theorem7)}, {"theorem10", sides_of(r.theorem10)}})},
                  {"descents", dict_of({{"method", column(r.descents, &ViDescent::method)},
                                        {"rho", column(r.descents, &ViDescent::rho)},
                                        {"verdict", column(r.descents, &ViDescent::verdict)}})},
                  {"iteration", to_numpy(std::move(r.iterations))},
                  {"objective", to_numpy(std::move(objective))},
                  {"seconds", r.seconds},
                  {"folder", run.folder}});
}

}  // namespace

void bind_vi(nb::module_& module) { module.def("vi", run_vi); }

}  // namespace haarflow::python
