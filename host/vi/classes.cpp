#include "host/vi/classes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "haarflow/error.hpp"
#include "host/io/quote.hpp"
#include "host/io/text_cells.hpp"

namespace haarflow {
namespace {

constexpr Index kMostListed = 12;

std::optional<double> number_in(std::string_view label) {
  const std::optional<double> value = parse_number(label, label.find(',') == std::string_view::npos ? '.' : ',');
  return value && is_finite(*value) ? value : std::nullopt;
}

/// Whether the first label means "no" and the second "yes".
bool are_no_and_yes(std::string_view first, std::string_view second) {
  using Pair = std::pair<std::string_view, std::string_view>;
  constexpr auto kPairs =
      std::to_array<Pair>({{"false", "true"}, {"f", "t"}, {"no", "yes"}, {"n", "y"}, {"-", "+"}, {"−", "+"}});
  return std::ranges::count(kPairs, Pair(lower_case(first), lower_case(second))) > 0;
}

}  // namespace

Index Classes::add(std::string_view label) {
  auto found = std::ranges::find(classes_, label, &Class::label);
  std::optional<double> value;
  if (found == classes_.end()) value = number_in(label);
  if (value) found = std::ranges::find(classes_, value, &Class::value);
  const Index index = found - classes_.begin();
  if (found == classes_.end() && index < kMostListed) classes_.push_back({std::string(label), value});
  ++(index < kMostListed ? classes_[index].rows : unlisted_rows_);
  return index;
}

std::string Classes::describe(Index index) const {
  const Class& one = classes_[index];
  return fmt::format("{} ({} row{})", quote(one.label), one.rows, one.rows == 1 ? "" : "s");
}

std::string Classes::list() const {
  std::string text;
  for (Index i = 0; i < std::ssize(classes_); ++i) text += (i > 0 ? ", " : "") + describe(i);
  return unlisted_rows_ > 0 ? fmt::format("{} and others in {} row(s)", text, unlisted_rows_) : text;
}

std::optional<Index> Classes::find(std::string_view wanted) const {
  const std::optional<double> value = number_in(wanted);
  for (const Index i : {0, 1}) {
    // A label that is not UTF-8 can be typed only as the messages show it.
    if (label(i) == wanted || printable(label(i)) == wanted || (value && classes_[i].value == value)) return i;
  }
  const auto alike = [&](Index i) { return lower_case(classes_[i].label) == lower_case(wanted); };
  if (alike(0) != alike(1)) return alike(0) ? 0 : 1;
  return std::nullopt;
}

Index Classes::positive(std::string_view wanted, std::string_view subject) const {
  if (classes_.size() == 1) {
    throw InvalidArgument(fmt::format(
        "{} has only the class {}, but --model logistic needs exactly two; add rows of the other, or check --response",
        subject, list()));
  }
  if (classes_.size() > 2) {
    const bool numbers = std::ranges::all_of(classes_, [](const Class& one) { return one.value.has_value(); });
    throw InvalidArgument(fmt::format(
        "{} has {}{} classes, but --model logistic needs exactly two: {}; {}", subject,
        unlisted_rows_ > 0 ? "more than " : "", classes_.size(), list(),
        numbers ? "recode it, check --response, or give --model linear" : "recode it, or check --response"));
  }
  if (wanted.empty()) {
    if (classes_[0].value && classes_[1].value) return classes_[1].value > classes_[0].value ? 1 : 0;
    for (const Index yes : {0, 1}) {
      if (are_no_and_yes(label(1 - yes), label(yes))) return yes;
    }
    throw InvalidArgument(fmt::format(
        "{} has the classes {}; give --positive the one that counts as +1, as it decides the sign of every coefficient",
        subject, list()));
  }
  if (const std::optional<Index> found = find(wanted)) return *found;
  throw InvalidArgument(fmt::format("{} has no class {}; give --positive one of {}", subject, quote(wanted), list()));
}

}  // namespace haarflow
