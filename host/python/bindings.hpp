// What the bindings share. The package in haarflow/ checks and prepares what they are given; _core.pyi declares them.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <chrono>
#include <cmath>
#include <exception>
#include "haarflow/haarflow.hpp"

namespace haarflow::python {

namespace nb = nanobind;

/// Sets the fields that `given` has, or throws InvalidArgument with the argument's name. One item stands for a list of
/// it, and None for an empty one.
void read_fields(const nb::dict& given, const Fields& fields);

template <class Options>
Options options_of(const nb::dict& given) {
  Options options;
  read_fields(given, options.fields());
  return options;
}

/// The argument `name`, of one of a Field's types.
template <class T>
T argument(const nb::dict& given, const char* name) {
  T value = {};
  read_fields(given, {{name, &value}});
  return value;
}

/// The argument `name`, as `haarflow._inputs.source_of` gives it: a path, or a view of an array that it keeps alive.
Source source_of(const nb::dict& given, const char* name);

nb::object to_python(std::string_view text);
/// The Spelling of Python's messages, such as "`layers`".
std::string as_keyword(std::string_view option);
/// Arrays and lists of numbers are moved into NumPy's. An Array that was not asked for is None, and so is an empty
/// path.
nb::object take(const Field& field);
nb::dict dict_of(const Fields& fields, const Fields& more = {});

/// A list or an array for each field.
template <class Row>
nb::dict table_of(std::vector<Row>& rows) {
  Row blank;
  const Fields names = blank.fields();
  std::vector<std::vector<double>> reals(names.size());
  std::vector<nb::list> others(names.size());
  for (Row& row : rows) {
    for (std::size_t place = 0; const Field& field : row.fields()) {
      const auto* real = std::get_if<double*>(&field.value);
      real != nullptr ? reals[place].push_back(**real) : others[place].append(take(field));
      ++place;
    }
  }
  nb::dict table;
  for (std::size_t place = 0; place < names.size(); ++place) {
    table[to_python(names[place].name)] =
        std::holds_alternative<double*>(names[place].value) ? take({"", &reals[place]}) : others[place];
  }
  return table;
}

/// The native side of `haarflow._call.Call`, which lends the Device and hears what the Monitor is told.
class Call {
 public:
  explicit Call(nb::handle call);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// Returns work(), which runs without the GIL. What a callback or a signal handler raised meanwhile is raised here.
  template <class Work>
  auto run(const Work& work) {
    std::optional<decltype(work())> result;
    perform([&] { result.emplace(work()); });
    return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): or perform() has thrown.
  }
  void perform(const std::function<void()>& work);

  Device& device() const;
  const Monitor& monitor() const { return monitor_; }

 private:
  bool is_due(const Progress& progress);
  /// Calls into Python, unless that has raised before.
  void with_gil(const std::function<void()>& action);

  nb::handle call_;
  Device* device_ = nullptr;
  bool has_callback_;
  Monitor monitor_;
  std::exception_ptr raised_;
  std::string unit_;
  std::chrono::steady_clock::time_point next_report_;
};

/// Binds a function whose first argument is a `haarflow._call.Call`.
template <class Result, class... Arguments>
void bind_with_call(nb::module_& module, const char* name, Result (*function)(Call&, Arguments...)) {
  module.def(name, [function](nb::handle watcher, Arguments... arguments) {
    Call call(watcher);
    return function(call, arguments...);
  });
}

void bind_call(nb::module_& module);
void bind_batched(nb::module_& module);
void bind_jobs(nb::module_& module);

}  // namespace haarflow::python
