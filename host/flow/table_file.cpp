// A TableModel in model.safetensors. docs/table-flows.md gives the format.
#include "host/flow/trainer.hpp"

namespace haarflow {
namespace {

/// Calls visit(member) for each number of a column, in the order in which they are stored.
template <class Column, class Visit>
void for_each_rule(Column& c, Visit visit) {
  const auto each = [&](auto&... members) { (visit(members), ...); };
  each(c.is_given, c.is_whole, c.is_never_negative, c.low, c.high, c.least, c.most, c.tolerance, c.period, c.cut,
       c.map.bends, c.map.center, c.map.width, c.map.per_unit, c.dummies);
}

template <class Column, class Visit>
void for_each_list(Column& c, Index j, const Visit& visit) {
  for (const auto& [name, list] : {std::pair{"ts", &c.map.ts},
                                   {"ys", &c.map.ys},
                                   {"masses", &c.map.masses},
                                   {"levels", &c.levels},
                                   {"formula", &c.formula}}) {
    visit(fmt::format("table.{}.{}", j, name), *list);
  }
}

bool is_sound(const TableColumn& column, Index width, const std::vector<std::string>* labels) {
  const ColumnMap& map = column.map;
  const int forms = (map.ts.empty() ? 0 : 1) + (column.levels.empty() ? 0 : 1) + (column.formula.empty() ? 0 : 1);
  const auto has_label = [&](double code) {
    return labels == nullptr || column.dummies > 0 || (code >= 0 && code < static_cast<double>(labels->size()));
  };
  return forms == (column.dummies < 0 ? 0 : 1) && map.ts.size() != 1 && map.ts.size() == map.ys.size() &&
         std::ranges::is_sorted(map.ts) && std::ranges::is_sorted(map.ys) && std::ssize(column.formula) <= width + 1 &&
         std::ranges::all_of(column.levels, has_label) && column.least <= column.most;
}

}  // namespace

void add_table_model(const TableModel& model, const Columns& columns, TensorMetadata& metadata,
                     std::vector<Tensor>& tensors, std::list<std::vector<double>>& storage) {
  const auto add = [&](const std::string& name, const std::vector<double>& values) {
    if (!values.empty()) tensors.push_back({name, {std::ssize(values)}, std::span(values)});
  };
  metadata["context"] = fmt::to_string(model.context);
  for (const auto& [place, labels] : columns.levels) {
    for (std::size_t k = 0; k < labels.size(); ++k) metadata[fmt::format("level.{}.{}", place, k)] = labels[k];
  }
  for (Index j = 0; j < std::ssize(model.columns); ++j) {
    std::vector<double>& rules = storage.emplace_back();
    for_each_rule(model.columns[j], [&](auto value) { rules.push_back(static_cast<double>(value)); });
    add(fmt::format("table.{}.rules", j), rules);
    for_each_list(model.columns[j], j, add);
  }
  std::vector<double>& components = storage.emplace_back();
  for (const Component& one : model.mixture) {
    components.insert(components.end(), {one.weight, static_cast<double>(one.degrees)});
    for (const std::vector<double>* part : {&one.mean, &one.factor, &one.shares})
      components.insert(components.end(), part->begin(), part->end());
  }
  add("table.mixture", components);
  add("table.constants", storage.emplace_back(std::vector{model.log_scale, model.surprise}));
  add("table.fence.mean", model.fence.mean);
  add("table.fence.whitener", model.fence.whitener);
  if (!model.fence.columns.empty())
    tensors.push_back({"table.fence.columns", {std::ssize(model.fence.columns)}, std::span(model.fence.columns)});
}

std::optional<TableModel> read_table_model(const SafetensorsFile& file, Columns& columns) {
  const auto read = [&](const std::string& name, std::vector<double>& values) {
    if (file.has(name)) values = file.read<double>(name, file.shape(name));
  };
  const Index width = std::ssize(columns.places);
  TableModel model;
  for (Index j = 0; j < width; ++j) {
    const Index place = columns.places[j];
    for (Index k = 0; file.metadata().contains(fmt::format("level.{}.{}", place, k)); ++k)
      columns.levels[place].push_back(file.text(fmt::format("level.{}.{}", place, k)));
    TableColumn& column = model.columns.emplace_back();
    Index count = 0;
    for_each_rule(column, [&](auto) { ++count; });
    const std::vector<double> rules = file.read<double>(fmt::format("table.{}.rules", j), {count});
    for_each_rule(column, [next = rules.data()]<class T>(T& value) mutable { value = static_cast<T>(*next++); });
    for_each_list(column, j, read);
    if (j + column.dummies > width ||
        !is_sound(column, width, columns.levels.contains(place) ? &columns.levels.at(place) : nullptr))
      return std::nullopt;
  }
  model.arrange();

  const Index numbers = model.variables.numbers(), size = 2 + numbers * (numbers + 1) + model.variables.all_levels();
  std::vector<double> components;
  read("table.mixture", components);
  if (components.empty() || std::ssize(components) % size != 0) return std::nullopt;
  for (auto at = components.begin(); at != components.end(); at += size) {
    if (!(at[0] > 0 && at[1] >= 1 && at[1] <= 1e6)) return std::nullopt;
    const auto factor = at + 2 + numbers, shares = factor + numbers * numbers;
    model.mixture.push_back(
        {at[0], static_cast<Index>(at[1]), {at + 2, factor}, {factor, shares}, {shares, at + size}});
  }
  const std::vector<double> constants = file.read<double>("table.constants", {2});
  model.log_scale = constants[0];
  model.surprise = constants[1];
  if (!file.has("table.fence.columns")) return model;
  Ellipsoid& fence = model.fence;
  fence.columns = file.read<Index>("table.fence.columns", file.shape("table.fence.columns"));
  fence.mean = file.read<double>("table.fence.mean", {std::ssize(fence.columns)});
  fence.whitener = file.read<double>("table.fence.whitener", {std::ssize(fence.columns) * std::ssize(fence.columns)});
  if (std::ranges::any_of(fence.columns, [&](Index j) { return j < 0 || j >= width; })) return std::nullopt;
  return model;
}

}  // namespace haarflow
