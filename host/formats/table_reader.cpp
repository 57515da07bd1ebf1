#include "host/formats/table.hpp"
#include "host/formats/table_watch.hpp"

namespace haarflow {
namespace {

constexpr std::array kLineKinds = {"header", "blank", "comment", "note", "missing", "total"};
constexpr std::array kColumnKinds = {"real", "whole", "boolean", "category", "date", "identifier", "empty"};
constexpr Index kPixels = 784;

class Reader final : public TableReader {
 public:
  Reader(std::unique_ptr<Table> table, ReadOptions options, const Monitor& monitor)
      : table_(std::move(table)), options_(std::move(options)), monitor_(monitor), layout_(table_->layout) {
    choose_columns();
    std::vector<Index> numbers = used_;
    std::erase_if(numbers, [&](Index column) { return is_category(column); });
    decimal_ = options_.decimal ? options_.decimal : find_decimal(*table_, numbers, options_.as_release_0_1, monitor_);
    table_->decimal = decimal_.value_or('.');
    begin();
    rest_ = next_row();  // A fault in the first row says more than the number of columns that came of it.
  }

  const std::string& name() const override { return table_->name; }
  const ArrayLayout& layout() const override { return layout_; }
  double rounding() const override { return table_->rounding(); }
  const Column& column(Index place) const override { return columns_.at(place); }
  const std::vector<Index>& rows_left_out() const override { return rows_left_out_; }
  const std::string& first_gap() const override { return first_gap_; }
  void leave_out(Index column, std::string_view reason) override { left_out_[std::string(reason)].push_back(column); }

  Index read(std::span<double> values) override {
    Index filled = 0;
    while (filled < std::ssize(values) && !(rest_.empty() && (rest_ = next_row()).empty())) {
      const Index count = std::min(std::ssize(values) - filled, std::ssize(rest_));
      std::copy_n(rest_.begin(), count, &values[filled]);
      rest_ = rest_.subspan(count);
      filled += count;
    }
    table_->report_progress(rows_, state_ == State::kEnded ? rows_ : 0);
    return filled;
  }

  bool restart() override {
    if (state_ != State::kWoken) return false;
    table_->lines[LineKind::kMissing] = seen_;
    begin();
    state_ = State::kRepeating;
    return true;
  }

  const std::vector<Index>& features() override {
    if (!features_.empty()) return features_;
    for (const Index column : dormant_) {
      const bool is_margin =
          table_->delimiter && !is_named(column) && (column < used_[0] || column > std::ranges::max(used_));
      if (!is_margin) set_aside(column, ColumnKind::kEmpty, "holds no value");
    }
    for (Index slot = 0; slot < std::ssize(used_); ++slot) {
      // Without a header only the count of the rows is plainly no feature.
      const std::optional<Index> start = runs_.contains(slot) ? runs_.at(slot).start() : std::nullopt;
      if (start && (!names().empty() || *start == 0 || *start == 1)) {
        set_aside(used_[slot], ColumnKind::kIdentifier, "numbers the rows; ⟨columns⟩ can keep it");
      } else {
        features_.push_back(slot);
      }
    }
    if (std::ssize(features_) <= (response_ ? 1 : 0)) refuse_no_columns();
    if (is_watched_) tell_of_far_rows();
    if (!summary_.empty() && summary_row_ + 2 * kFewestRows > seen_.count) {
      note_that(
          "{}, but is taken as data, since it is not a last row of exact sums or means; if it is no sample, remove it",
          summary_);
    }
    return features_;
  }

  SourceFile finish() override {
    SourceFile source = table_->finish();
    features();
    if (!unexplained_.empty()) note_that("also left out {}", list_columns(unexplained_, names()));
    if (const Lines missing = count_of(LineKind::kMissing); missing.count > 0) {
      std::vector<Index> gappy;
      gappy.reserve(gaps_.size());
      for (const auto& entry : gaps_) gappy.push_back(entry.first);
      note_that("left out {} of {} rows for a missing value in {}: {}", missing.count, missing.count + rows_,
                list_columns(gappy, names()), list(missing));
    }
    source.table = account();
    return source;
  }

 private:
  enum class State { kReading, kWoken, kRepeating, kEnded };

  template <class... Values>
  void note_that(fmt::format_string<Values...> text, Values&&... values) const {
    warn(monitor_, "{}: {}", name(), fmt::format(text, std::forward<Values>(values)...));
  }

  const std::vector<std::string>& names() const { return layout_.column_names; }
  bool is_named(Index column) const { return !names().empty() && !names()[column].empty(); }
  ColumnKind kind(Index column) const { return columns_.at(column).kind; }
  bool is_category(Index column) const { return categories_.contains(column); }
  Lines count_of(LineKind kind) const { return table_->lines.contains(kind) ? table_->lines.at(kind) : Lines(); }
  const char* unit() const { return table_->delimiter ? "line" : "row"; }
  std::string place(Index column) const {
    return fmt::format("{} {}, {}", unit(), table_->line, describe_column(column, names()));
  }
  std::string list(const Lines& lines) const {
    return fmt::format("{}{} {}{}", unit(), lines.count > 1 ? "s" : "", fmt::join(lines.first, ", "),
                       lines.count > Lines::kListed ? fmt::format(" and {} more", lines.count - Lines::kListed) : "");
  }

  // The columns.

  [[noreturn]] void refuse_no_columns() const {
    if (!response_) reject("{}: has no column of numbers; check the file, ⟨delimiter⟩ and ⟨drop⟩", name());
    reject("{}: no column is left as a feature beside the response, {}; check {}", name(),
           describe_column(*response_, names()),
           layout_.width == 1 ? "the file, and ⟨delimiter⟩" : "⟨columns⟩ and ⟨drop⟩");
  }

  void set_aside(Index column, ColumnKind kind, std::string_view cause) {
    constexpr Index kMostExplained = 12;
    leave_out(column, kColumnKinds[static_cast<int>(kind)]);
    if (++set_aside_ > kMostExplained) return unexplained_.push_back(column);
    note_that("left out {}, which {}", describe_column(column, names()), cause);
  }

  /// The first columns, if they alone have no name, as pandas and R write row labels.
  Index count_label_columns() const {
    const auto first = std::ranges::find_if(
        names(), [](const std::string& name) { return !name.empty() && !name.starts_with("Unnamed: 0"); });
    const bool alone = first != names().end() && std::find(first, names().end(), "") == names().end();
    return std::max<Index>(table_->label_columns, alone ? first - names().begin() : 0);
  }

  /// Whether a column that no option names is read.
  bool is_feature(Index column, bool is_leading) const {
    const ColumnKind its = kind(column);
    if (!options_.samples) return !is_leading || its <= ColumnKind::kWhole || its == ColumnKind::kEmpty;
    // Release 0.1 took a file's booleans for text, and read no numbers in a DataFrame's text.
    if (its == ColumnKind::kBoolean) return !options_.as_release_0_1 || !table_->delimiter;
    if (options_.as_release_0_1 && table_->labels.contains(column)) return false;
    return its <= ColumnKind::kWhole || (options_.level && (its == ColumnKind::kCategory || options_.narrow));
  }

  void choose_columns() {
    const Index width = layout_.width;
    // Only an array's header has promised the width so far, so it is checked before any list of columns is made.
    if (const Index least = width - std::ssize(options_.drop);
        !table_->delimiter && options_.columns.empty() && least > kMaxDim) {
      check_dim(least, fmt::format("{}, with one sample a row", name()));
    }
    check_fits_in_memory(static_cast<double>(width) * sizeof(double), fmt::format("{}: one row", name()),
                         "save fewer columns");
    const bool is_listed = !options_.columns.empty();
    std::vector<Index> chosen =
        is_listed ? find_columns(*table_, options_.columns, "⟨columns⟩", monitor_) : indices_below(width);
    const std::vector<Index> dropped = find_columns(*table_, options_.drop, "⟨drop⟩", monitor_);
    std::erase_if(chosen, [&](Index column) { return std::ranges::binary_search(dropped, column); });
    if (chosen.empty()) reject("{}: ⟨drop⟩ leaves no column; drop fewer", name());
    if (!options_.response.empty()) {
      response_ = find_columns(*table_, {options_.response}, "⟨response⟩", monitor_)[0];
      std::erase(chosen, *response_);
      columns_[*response_] = find_kind(table_->sample(*response_));
    }
    const std::vector<Index> declared = find_columns(*table_, options_.categories, "⟨categories⟩", monitor_);
    categories_.insert(declared.begin(), declared.end());

    const Index labels = count_label_columns();
    for (const Index column : chosen) {
      Column& its = columns_[column] = find_kind(table_->sample(column));
      if (std::ranges::count(table_->declared, column) > 0 && !options_.narrow && !(is_listed && !options_.level)) {
        its = {ColumnKind::kCategory, "categories"};
        for (const std::string& label : table_->labels[column]) {
          if (!label.empty() && is_missing(label)) its.levels.push_back(label);
        }
      }
      const bool is_leading = column == std::ssize(dormant_);
      const bool is_margin = is_leading && !is_named(column);
      const bool is_chosen = is_listed || is_category(column);
      if (!is_chosen && its.kind == ColumnKind::kEmpty && ((options_.samples && !options_.narrow) || is_margin)) {
        dormant_.push_back(column);
      } else if (!is_chosen &&
                 (column < labels || !(is_feature(column, is_leading) || its.kind == ColumnKind::kEmpty))) {
        const bool is_label = column < labels || !options_.samples;
        const std::string content = its.kind <= ColumnKind::kWhole ? "as pandas and R write them" : its.content;
        if (!options_.narrow) {
          set_aside(column, is_label ? ColumnKind::kIdentifier : its.kind,
                    (is_label ? "holds row labels, " : "holds ") + content +
                        (options_.level && !is_label ? "; ⟨columns⟩ can keep it" : ""));
        }
      } else {
        used_.push_back(column);
      }
      if (options_.level && !options_.narrow && !its.has_numbers() && its.kind != ColumnKind::kEmpty)
        categories_.insert(column);
    }
    if (options_.narrow) narrow();
    if (used_.empty()) refuse_no_columns();
    if (!response_) return;
    if (const Column& its = columns_[*response_];
        !is_category(*response_) && !its.has_numbers() && its.kind != ColumnKind::kEmpty) {
      reject(
          "{}: the response, {}, holds {}, but ⟨model⟩ linear needs numbers; give ⟨model⟩ logistic for two classes, or "
          "check ⟨response⟩",
          name(), describe_column(*response_, names()), its.content);
    }
    used_.push_back(*response_);
  }

  void narrow() {
    layout_.columns = std::exchange(used_, {});
    for (auto& [column, levels] : options_.narrow(layout_)) {
      used_.push_back(column);
      if (!levels.empty()) categories_.insert(column);
      std::erase_if(levels, [](const std::string& level) { return level.empty() || !is_missing(level); });
      columns_[column].levels = std::move(levels);
    }
    dormant_.clear();
  }

  /// Forgets the rows so far.
  void begin() {
    const Index dim = std::ssize(used_);
    layout_.columns = used_;
    layout_.shape = {kUnknownRows, dim};
    row_.resize(dim);
    rows_ = next_place_ = 0;
    rows_left_out_.clear();
    totals_.assign(dim, 0);
    sizes_.assign(dim, 0);
    summed_ = 0;
    for (auto& entry : gaps_) entry.second = 0;
    far_ = FarValues(dim);
    written_.clear();
    whole_.clear();
    runs_.clear();
    for (Index slot = 0; slot < dim; ++slot) {
      const Index column = used_[slot];
      Column& its = columns_[column];
      if (is_category(column)) its.kind = ColumnKind::kCategory;
      if (its.kind == ColumnKind::kEmpty) its.kind = ColumnKind::kWhole;
      if (is_category(column) || its.kind == ColumnKind::kBoolean || !its.unit.empty()) written_.push_back(slot);
      if (its.kind != ColumnKind::kWhole) continue;
      whole_.push_back(slot);
      const bool is_marked = names().empty() ? table_->delimiter.has_value() : marks_identifier(names()[column]);
      if (is_marked && options_.columns.empty() && !options_.narrow && !options_.as_release_0_1 && column != response_)
        runs_[slot];
    }
  }

  /// Whether a column that has been empty has its first value in this row, and is to be read.
  bool wakes() {
    const auto has_value = [&](Index column) { return !is_missing(table_->cell(column)); };
    if (std::ranges::none_of(dormant_, has_value)) return false;
    const std::size_t before = used_.size();
    std::erase_if(dormant_, [&](Index column) {
      if (!has_value(column)) return false;
      const Cell cell = {table_->cell(column)};
      const Column& its = columns_[column] = find_kind({&cell, 1});
      if (!options_.samples) {
        reject("{}: {}: {} stands in a column that is empty above; remove it, or give ⟨drop⟩ {}", name(), place(column),
               quote(cell.text), column + 1);
      }
      if (options_.as_release_0_1 || !is_feature(column, false) || (options_.gaps_are_levels && !its.has_numbers())) {
        set_aside(column, its.kind, options_.as_release_0_1 ? "starts empty" : "holds " + its.content);
        return true;
      }
      if (!its.has_numbers()) categories_.insert(column);
      used_.insert(std::lower_bound(used_.begin(), used_.end() - (response_ ? 1 : 0), column), column);
      gaps_[column];
      return true;
    });
    return used_.size() > before;
  }

  // The rows.

  std::span<const double> next_row() {
    constexpr Index kRowsPerReport = 1 << 12;
    for (Index tried = 1; state_ == State::kReading || state_ == State::kRepeating; ++tried) {
      if (std::exchange(state_, State::kReading) == State::kReading && !table_->next()) {
        state_ = State::kEnded;
        pass_to(table_->place);
      } else if (!dormant_.empty() && wakes()) {
        state_ = State::kWoken;
      } else if (take_row()) {
        return row_;
      }
      if (tried % kRowsPerReport == 0) table_->report_progress(rows_, 0);
    }
    return {};
  }

  void pass_to(Index place) {
    for (; options_.lists_rows && next_place_ < place; ++next_place_) rows_left_out_.push_back(next_place_);
    next_place_ = place + 1;
  }

  /// The number in a cell that is not a plain one; NaN if it has none.
  double written_value(Index column) {
    const Column& its = columns_[column];
    const std::string_view text = table_->cell(column);
    if (is_category(column)) return !options_.gaps_are_levels && its.lacks(text) ? kNaN : 0;
    if (its.kind == ColumnKind::kBoolean) {
      if (const std::optional<bool> value = parse_boolean(text)) return *value ? 1 : 0;
    }
    if (!decimal_ && text.find(',') != std::string_view::npos && parse_number(text, ',')) return kNaN;
    const double value = parse_written(text, table_->decimal).value_or(kNaN);
    return is_finite(value) && unit_of(text) == its.unit ? value : kNaN;
  }

  /// Fills row_, and returns whether it is one to deliver.
  bool take_row() {
    table_->numbers(used_, row_);
    for (const Index slot : written_) row_[slot] = kNaN;
    faults_.clear();
    if (std::ranges::count_if(row_, [](double value) { return !is_finite(value); }) > 0) {
      for (Index slot = 0; slot < std::ssize(row_); ++slot) {
        if (!is_finite(row_[slot])) row_[slot] = written_value(used_[slot]);
        if (std::isnan(row_[slot])) faults_.push_back(used_[slot]);
      }
    }
    if (seen_.count == 0) {
      const auto is_pixel = [](double value) { return !(value < 0 || value > 255); };
      const Index dim = std::ssize(row_);
      is_watched_ = options_.samples && !layout_.has_image_axes &&
                    !((dim == kPixels || dim == kPixels + 1) && std::ranges::all_of(row_, is_pixel));
      if (!is_watched_) runs_.clear();
    }
    if (table_->is_last && is_watched_ && !options_.as_release_0_1 && is_total()) {
      note_that("left out {} {}, which holds the sums or means of the rows above", unit(), table_->line);
      table_->lines[LineKind::kTotal].add(table_->line);
      return false;
    }
    for (const Index column : faults_) see_fault(column);
    seen_.add(table_->line);
    if (is_watched_) watch();
    if (!faults_.empty()) {
      table_->lines[LineKind::kMissing].add(table_->line);
      return false;
    }
    if (is_watched_) far_.see(row_, table_->line);
    for (const Index slot : written_) {
      if (!is_category(used_[slot])) continue;
      const std::string_view text = table_->cell(used_[slot]);
      row_[slot] =
          options_.level(used_[slot], options_.gaps_are_levels && columns_[used_[slot]].lacks(text) ? "" : text);
    }
    pass_to(table_->place);
    ++rows_;
    return true;
  }

  void see_fault(Index column) {
    const std::string_view text = table_->cell(column);
    if (options_.samples && is_missing(text)) {
      if (first_gap_.empty()) first_gap_ = place(column);
      ++gaps_[column];
      return;
    }
    const bool may_be_names = seen_.count == 0 && names().empty() && table_->delimiter && !options_.header;
    reject("{}: {}: {} {}{}{}", name(), place(column), quote(text),
           explain_bad_number(text, table_->decimal, columns_[column].unit),
           column == response_ ? ""
                               : fmt::format(", or leave the column out with ⟨drop⟩ {}{}", column + 1,
                                             response_ ? ", or name it in ⟨categories⟩" : ""),
           may_be_names ? "; if the line holds names, give ⟨header⟩" : "");
  }

  void watch() {
    for (std::size_t slot = 0; slot < row_.size(); ++slot) {
      const double value = std::isnan(row_[slot]) ? 0 : row_[slot];
      totals_[slot] += value;
      sizes_[slot] += std::abs(value);
    }
    ++summed_;
    std::erase_if(whole_, [&](Index slot) {
      const bool has_fraction =
          std::abs(row_[slot]) < 0x1p52 && row_[slot] != static_cast<double>(static_cast<Index>(row_[slot]));
      if (has_fraction) {
        columns_[used_[slot]].kind = ColumnKind::kReal;
        runs_.erase(slot);
      }
      return has_fraction;
    });
    for (auto& [slot, run] : runs_) run.see(row_[slot]);
    if (!table_->delimiter || used_[0] == 0 || (columns_.contains(0) && kind(0) == ColumnKind::kCategory)) return;
    const std::string_view label = table_->cell(0);
    if (label.empty() || (label.back() >= '0' && label.back() <= '9') ||
        std::string_view("AMSTamst").find(label[0]) == std::string_view::npos || !is_summary(label))
      return;
    summary_ = fmt::format("line {} is labelled {}", table_->line, quote(label));
    summary_row_ = seen_.count;
  }

  /// Whether each number of the row is its column's sum or mean to the printed digits, and it is labelled or holds a
  /// sum.
  bool is_total() {
    std::string label;
    for (Index column = 0; column < layout_.width && label.empty(); ++column) {
      const std::string_view text = table_->cell(column);
      if (is_summary(text) || (std::ranges::count(faults_, column) > 0 && is_text(kind_of(text)) &&
                               text.find_first_of("0123456789") == std::string_view::npos))
        label = text;
    }
    Index numbers = 0;
    bool holds_sum = false;
    for (Index slot = 0; slot < std::ssize(row_); ++slot) {
      if (std::isnan(row_[slot]) || is_category(used_[slot])) continue;
      const double total = totals_[slot];
      const auto count = static_cast<double>(summed_ - (gaps_.contains(used_[slot]) ? gaps_.at(used_[slot]) : 0));
      const double noise = sizes_[slot] * std::max(table_->delimiter ? 0 : 8 * rounding(), 0x1p-52 * count);
      const double slack = last_digit(table_->cell(used_[slot]), table_->decimal) / 2;
      const auto is_near = [&](double divisor) {
        return is_finite(noise) && std::abs(row_[slot] - total / divisor) <= slack + noise / divisor;
      };
      if (is_near(1) || is_near(count)) {
        ++numbers;
        holds_sum = holds_sum || (is_near(1) && std::abs(total) > 2 * sizes_[slot] / count);
      } else if (!runs_.contains(slot) || !runs_.at(slot).start()) {  // The count of the rows may go on.
        return false;
      }
    }
    return numbers > 0 && (!label.empty() ? seen_.count > 1
                                          : holds_sum && (numbers > 1 || row_.size() == 1) &&
                                                seen_.count + 1 >= kFewestRows && !options_.narrow);
  }

  // The account.

  void tell_of_far_rows() {
    constexpr std::size_t kMostNamed = 5;
    std::map<Index, std::vector<std::string>> far;  // By line.
    for (const Index slot : features_) {
      for (const FarValues::Value& one : far_.far(slot)) {
        far[one.line].push_back(fmt::format("{} in {}{}", one.value, describe_column(used_[slot], names()),
                                            one.rows > 1 ? fmt::format(", as have {} more", one.rows - 1) : ""));
      }
    }
    if (far.empty()) return;
    const auto numbers =
        std::ranges::count_if(features_, [&](Index slot) { return kind(used_[slot]) <= ColumnKind::kWhole; });
    const bool may_be_header = table_->delimiter && count_of(LineKind::kHeader).count == 0 && !options_.header &&
                               !options_.as_release_0_1 && !far_.is_sorted();
    if (const auto& [line, values] = *far.begin();
        may_be_header && line == seen_.first[0] && 2 * std::ssize(values) > numbers) {
      reject(
          "{}: is line {} a header or data? It lies far from all the other rows in most columns, with {}; give "
          "⟨header⟩ or ⟨no_header⟩",
          name(), line, values[0]);
    }
    std::vector<std::string> items;
    for (const auto& [line, values] : far) {
      if (items.size() == kMostNamed) break;
      items.push_back(
          fmt::format("{} {} has {}{}", unit(), line, values[0],
                      values.size() > 1 ? fmt::format(" and {} other such value(s)", values.size() - 1) : ""));
    }
    note_that("taken as data, though far from all the other rows: {}{}. If that marks a missing value, empty the cell",
              fmt::join(items, "; "),
              far.size() > kMostNamed ? fmt::format("; and {} more", far.size() - kMostNamed) : "");
  }

  /// Says what was used, and returns that and what was not.
  RecordFields account() {
    std::set<Index> gone;
    RecordFields left_out;
    for (auto& [reason, columns] : left_out_) {
      gone.insert(columns.begin(), columns.end());
      for (Index& column : columns) ++column;
      left_out.emplace_back("left_out_columns." + reason, columns);
    }
    std::vector<Index> columns = used_;
    std::erase_if(columns, [&](Index column) { return gone.contains(column); });
    std::string others;
    for (const auto& [reason, lines] : table_->lines) {
      if (lines.count == 0) continue;
      const std::string word = kLineKinds[static_cast<int>(reason)];
      left_out.emplace_back("other_rows." + word + ".count", lines.count);
      left_out.emplace_back("other_rows." + word + ".first", lines.first);
      if (reason <= LineKind::kComment) others += fmt::format("; {}: {}", word, list(lines));
    }
    note(monitor_, "{}: used {} row(s) of {}{}", name(), rows_, list_columns(columns, {}), others);
    RecordFields fields = {{"as_release_0_1", options_.as_release_0_1}, {"rows", rows_}};
    if (!is_watched_) return joined({fields, left_out});
    std::vector<std::string> kinds, used_names;
    for (Index& column : columns) {
      kinds.emplace_back(kColumnKinds[static_cast<int>(kind(column))]);
      if (!names().empty()) used_names.push_back(names()[column]);
      ++column;
    }
    return joined({fields, {{"columns", columns}, {"names", used_names}, {"kinds", kinds}}, left_out});
  }

  std::unique_ptr<Table> table_;
  ReadOptions options_;
  const Monitor& monitor_;
  ArrayLayout layout_;

  // Columns of the file.
  std::map<Index, Column> columns_;
  std::vector<Index> used_;     ///< Those of a row.
  std::vector<Index> dormant_;  ///< Those that have had no value.
  std::optional<Index> response_;
  std::optional<char> decimal_;  ///< If it is given, or the first rows show it.
  std::set<Index> categories_;
  std::map<Index, Index> gaps_;  ///< Those that cost a row, with the count.
  std::vector<Index> faults_;    ///< Those without a number in this row.
  std::map<std::string, std::vector<Index>> left_out_;
  std::vector<Index> unexplained_;
  Index set_aside_ = 0;

  // Places in a row.
  std::vector<Index> written_;  ///< Those that a plain number does not fill.
  std::vector<Index> whole_;
  std::vector<Index> features_;
  std::map<Index, Run> runs_;           ///< Of those that may be identifiers.
  std::vector<double> totals_, sizes_;  ///< The sums of the values, and of their magnitudes.
  Index summed_ = 0;
  FarValues far_;

  State state_ = State::kReading;
  bool is_watched_ = false;  ///< It is a table of samples, and not of pixels.
  std::vector<double> row_;
  std::span<const double> rest_;  ///< Of row_.
  Lines seen_;                    ///< The rows, complete or not.
  Index rows_ = 0;
  Index next_place_ = 0;
  std::vector<Index> rows_left_out_;
  std::string first_gap_;
  std::string summary_;  ///< The latest row with a label such as Mean, for a message.
  Index summary_row_ = 0;
};

}  // namespace

std::unique_ptr<TableReader> make_table_reader(std::unique_ptr<Table> table, const ReadOptions& options,
                                               const Monitor& monitor) {
  return std::make_unique<Reader>(std::move(table), options, monitor);
}

}  // namespace haarflow
