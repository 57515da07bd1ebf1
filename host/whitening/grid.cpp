// A sweep for each combination of some options. docs/blocks.md describes the folder.
#include "host/whitening/sweep_folder.hpp"

namespace haarflow {
namespace {

struct CellPlan {
  GridCell cell;
  const Inputs* inputs;
  SweepOptions options;
};

template <class T, class Option>
std::vector<Option> listed_or(const std::vector<T>& list, Option given) {
  return list.empty() ? std::vector{given} : std::vector<Option>(list.begin(), list.end());
}

std::vector<CellPlan> plan_cells(const std::vector<Inputs>& all, const GridOptions& grid, SweepOptions options) {
  constexpr double kMostCells = 1000;
  const auto actives = listed_or(grid.active, options.active);
  const auto groups = listed_or(grid.group, options.group);
  const auto candidates = listed_or(grid.best_of, options.best_of);
  double count = 1;
  for (const std::size_t size : {all.size(), actives.size(), groups.size(), candidates.size()})
    count *= static_cast<double>(size);
  check_value(count >= 1 && count <= kMostCells, "the count of a grid's combinations", count, "from 1 to 1000");
  const std::optional<Index> reflections = options.reflections;
  const bool has_reflections = std::ranges::count(groups, Group::kHouseholder) > 0;

  std::vector<CellPlan> cells;
  std::set<std::string> names;
  for (const Inputs& inputs : all) {
    for (std::size_t n = 0; n < actives.size() * groups.size() * candidates.size(); ++n) {
      options.active = actives[n / candidates.size() / groups.size()];
      options.group = groups[n / candidates.size() % groups.size()];
      options.best_of = candidates[n % candidates.size()];
      options.reflections = has_reflections && options.group != Group::kHouseholder ? std::nullopt : reflections;
      const SweepShape shape = SweepPlan(inputs, options).shape;
      cells.push_back({{shape.dim, shape.active, shape.group, shape.best_of}, &inputs, options});
      if (!names.insert(cells.back().cell.name()).second)
        reject("the grid has {} twice; give each value of a list once", cells.back().cell.name());
    }
  }
  return cells;
}

/// Calls `run(plan)` for each cell's result.
template <class Run>
std::vector<GridCell> run_cells(const std::vector<CellPlan>& plans, const Monitor& monitor, const Run& run) {
  std::vector<GridCell> cells;
  for (const CellPlan& plan : plans) {
    note(monitor, "sweep {} of {}: {}", cells.size() + 1, plans.size(), plan.cell.name());
    report(monitor, {"sweeps", std::ssize(cells), std::ssize(plans), std::ssize(cells)});
    cells.push_back(plan.cell);
    cells.back().result = run(plan);
  }
  return cells;
}

/// The names of the cells' folders. They come from a file, so any that could lie elsewhere is left out.
std::vector<std::string> cells_of(const RunRecord& record) {
  const RecordValue listed = field(record.results, "cells");
  std::vector<std::string> names;
  if (const auto* all = std::get_if<std::vector<std::string>>(&listed)) names = *all;
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("dim") || name.find('/') != name.npos; });
  return names;
}

/// Writes grid.csv from the finished cells, and adds up their seconds and steps.
void add_grid_table(RunFolder& folder, RunRecord& record, const Monitor& monitor) {
  CsvWriter csv(folder.add(kGridName), CsvWriter::header_of(GridCell().fields()) + ",layer," +
                                           CsvWriter::header_of(LayerStatistics().fields()));
  double steps = record.seconds = 0;
  for (const std::string& name : cells_of(record)) {
    const RunFolder cell(folder.path() / name);
    const figures::SavedRun run(cell.path(), cell.record(), monitor);
    const auto whole = [&](const char* key) { return number_from<Index>(run.text(key)).value_or(1); };
    for (Index layer = 0; LayerStatistics & row : read_table<LayerStatistics>(run, kLayersName)) {
      csv.start_row(whole("dim"), whole("options.active"), run.text("options.group"), whole("options.best_of"), layer++)
          .row_of(row.fields());
    }
    record.seconds += run.number("seconds");
    steps += run.number("steps");
    add_devices(record, parse_record(cell.record()));
  }
  csv.flush();
  set_field(record.results, "steps", static_cast<Index>(std::clamp(steps, 0.0, 0x1p62)));
}

RunRecord grid_record(const Device& device, const std::vector<Inputs>& inputs, GridOptions grid,
                      const SweepOptions& options, const JobOptions& job, const std::vector<CellPlan>& plans) {
  std::vector<SourceFile> sources;
  std::vector<Index> dims;
  for (const Inputs& some : inputs) {
    if (some.parts().source) sources.push_back(*some.parts().source);
    dims.push_back(some.dim());
  }
  if (options.replay && options.replay->parts().source) sources.push_back(*options.replay->parts().source);
  RunRecord record = begin_record(device, sources,
                                  {inputs[0].parts().options, values_of(options), {{"shard", shard_field(job.shard)}}});
  if (grid.group.empty()) grid.group = {options.group};
  for (auto& [name, list] : values_of(grid)) {
    if (text_of(list) != "[]") set_field(record.options, name, std::move(list));
  }
  set_field(record.options, "dim", dims);
  std::vector<std::string> names(plans.size());
  std::ranges::transform(plans, names.begin(), [](const CellPlan& plan) { return plan.cell.name(); });
  record.results = {{"cells", names}};
  return record;
}

}  // namespace

std::vector<GridCell> sweep_grid(Device& device, const std::vector<Inputs>& inputs, const GridOptions& grid,
                                 const SweepOptions& options, const Monitor& monitor) {
  return run_cells(plan_cells(inputs, grid, options), monitor,
                   [&](const CellPlan& plan) { return sweep(device, *plan.inputs, plan.options, monitor); });
}

GridRun grid_into_folder(Device& device, const std::vector<Inputs>& inputs, const GridOptions& grid,
                         const SweepOptions& options, const OutputOptions& given_output, const JobOptions& given_job,
                         const Monitor& monitor) {
  const JobOptions job = checked_sweep_job(given_job, options);
  const std::vector<CellPlan> plans = plan_cells(inputs, grid, options);
  const DeferredCancel deferred(monitor);  // Ranks stop together, inside a sweep.
  const auto run_in = [&](const std::filesystem::path& folder) {
    return run_cells(plans, job.ranks != nullptr ? deferred.monitor() : monitor, [&](const CellPlan& plan) {
      const OutputOptions output = {folder / plan.cell.name(), given_output.force};
      return sweep_into_folder(device, *plan.inputs, plan.options, output, job, monitor).result;
    });
  };
  RunRecord record = grid_record(device.for_double_precision(), inputs, grid, options, job, plans);
  if (job.ranks != nullptr && job.ranks->rank() > 0) {
    await_greeting(*job.ranks, [&](const std::string&) { return record; });
    run_in({});
    return {};
  }

  // Each cell judges for itself whether it can grow.
  const auto difference_from = [&](const std::string& earlier) {
    const RunRecord theirs = parse_record(earlier);
    RunRecord ours = grown_like(record, theirs);
    for (const char* name : {"stop", "grouped"}) {
      if (field(ours.options, name) == RecordValue()) set_field(ours.options, name, field(theirs.options, name));
    }
    return difference(ours, theirs);
  };
  const auto is_same = [&](const std::string& earlier) { return difference_from(earlier).empty(); };
  OutputOptions output = given_output;
  if (job.resume && output.out.empty()) output.out = latest_run(kGridCommand, is_same);
  JobFolder place(kGridCommand, output, record.inputs, job.resume, {is_same, remove_cells});
  if (place.work().record().empty()) {
    place.begin(monitor);
    place.work().claim(kGridName);
    place.work().checkpoint(record);
  } else if (const std::string other = difference_from(place.work().record()); !other.empty()) {
    reject("cannot resume {}: it was run with {}; give the same, or choose another ⟨out⟩",
           printable(place.home().path().string()), other);
  } else {
    bool grows = false;
    for (const CellPlan& plan : plans) {
      const std::filesystem::path cell = place.work().path() / plan.cell.name();
      const SweepRequest request = {device.for_double_precision(), *plan.inputs, plan.options, job};
      grows |= request.extends(cell, find_record(cell / kRecordName).text, output.force);
    }
    if (grows) place.work().checkpoint(record);  // grid.csv would no longer be that of the cells.
  }
  place.home().lock_across_machines();
  if (job.ranks != nullptr) greet_ranks(*job.ranks, record, true);
  std::vector<GridCell> cells = run_in(place.work().path());
  add_grid_table(place.work(), record, DeferredCancel(monitor).monitor());
  std::string run_json = place.commit(record);
  return {std::move(cells), place.home().path(), std::move(run_json)};
}

void merge_grids(const Shards& shards, RunFolder& folder, RunRecord& record, bool force, const Monitor& monitor) {
  folder.checkpoint(record);  // It lists the cells, so that another attempt can replace them.
  for (const std::string& name : cells_of(record)) {
    std::vector<std::filesystem::path> parts = shards.folders;
    for (std::filesystem::path& part : parts) part /= name;
    const Shards of_cell(parts);
    RunFolder cell("sweep", {folder.path() / name, force}, {});
    RunRecord merged = of_cell.record;
    merge_sweeps(of_cell, cell, merged, monitor);
    cell.commit(merged);
  }
  add_grid_table(folder, record, monitor);
}

void remove_cells(const std::filesystem::path& folder) {
  const FoundRecord found = find_record(folder / kRecordName);
  if (found.header.command != kGridCommand || found.text.empty()) return;
  for (const std::string& name : cells_of(parse_record(found.text))) {
    if (std::error_code ignored; is_symlink(folder / name, ignored)) continue;
    for (const std::filesystem::path& run : {folder / name / kReplacementName, folder / name}) {
      if (find_record(run / kRecordName).header.command == "sweep") RunFolder("sweep", {run, true}, {}).discard();
    }
  }
}

}  // namespace haarflow
