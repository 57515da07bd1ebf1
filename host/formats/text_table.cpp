#include "host/formats/text_dialect.hpp"

namespace haarflow {
namespace {

/// Gives each line of a text its part: a row, the header, blank, a comment or a note.
class TextTable final : public Table {
 public:
  TextTable(std::unique_ptr<ByteStream> stream, ReadOptions options)
      : stream_(std::move(stream)), options_(std::move(options)), context_{*stream_, options_}, lines_(*stream_) {
    name = stream_->file().name();
    take_stated_delimiter();
    const std::vector<const Line*> all = lines_.peek_sample();
    std::vector<Line> comments;
    const std::vector<const Line*> basis = basis_of(all, comments);
    std::ranges::reverse(comments);
    delimiter = find_delimiter(basis, context_);
    std::vector<SampleRow> rows;
    rows.reserve(basis.size());
    for (const Line* one : basis) rows.push_back(split_row(*one, *delimiter));
    shape_.emplace(rows);
    TextHeader header = find_header(rows, comments, *shape_, *delimiter, context_);
    header_line_ = header.line;
    above_rows_ = std::max(header.line, header.rows > 0 ? basis[header.rows - 1]->number : 0);
    label_columns = header.marks_labels ? 1 : 0;
    layout.width = std::max(shape_->width, std::ssize(header.names));
    layout.column_names = std::move(header.names);
    shape_->most_fields = std::max(shape_->most_fields, layout.width);
    shape_->votes.resize(shape_->most_fields);
    if (delimiter == ',' && header.line == 0) check_commas_part_fields(std::span(rows).subspan(header.rows), context_);
    for (SampleRow& row : std::span(rows).subspan(header.rows)) sample_.push_back(std::move(row));
    for (const Line* one : all) {
      if (one->kind == Line::Kind::kHash && basis.size() < all.size() && is_hashed_row(*one))
        sample_.push_back(split_row(*one, *delimiter));
    }
    while (!sample_.empty() && is_note(sample_.back())) sample_.pop_back();
  }

  std::vector<Cell> sample(Index column) const override {
    std::vector<Cell> cells;
    for (const SampleRow& row : sample_) {
      if (column < row.size()) cells.push_back({row.fields[column].text, row.line->number});
    }
    return cells;
  }

  bool next() override {
    if (place < 0) {
      sample_.clear();
      fetch(rows_[1 - current_]);
    }
    current_ = 1 - current_;
    place = row().place;
    if (!row().exists) return false;
    line = row().line.number;
    check(row());
    is_last = !fetch(rows_[1 - current_]);
    return true;
  }

  void numbers(std::span<const Index> columns, std::span<double> values) override {
    constexpr int kDoubleDigits = 17;
    const Row& now = row();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (now.is_plain) {  // So few digits do not change rounding().
        values[i] = now.integers[columns[i]];
        continue;
      }
      const std::string_view text = now.fields[columns[i]].text;
      values[i] = parse_number(text, decimal).value_or(kNaN);
      if (!options_.samples && digits_ < kDoubleDigits && std::ssize(text) > digits_)
        digits_ = std::max(digits_, significant_digits(text));
    }
  }

  std::string_view cell(Index column) override {
    const TextField& field = row().fields[column];
    return field.quoted ? std::string_view(cell_ = unescaped(field)) : field.text;
  }

  double rounding() const override {
    // Short numbers are taken to be exact, or to be %g's six digits less trailing zeros. Up to nine digits are what
    // single precision prints.
    constexpr int kFewestDigits = 6;
    constexpr int kSingleDigits = 9;
    const double spacing = std::pow(10.0, 1 - std::max(digits_, kFewestDigits));
    return std::max(spacing, digits_ <= kSingleDigits ? 0x1p-23 : 0x1p-52);
  }

  void report_progress(Index done, Index total) override { stream_->report_rows(done, total); }
  SourceFile finish() override { return stream_->file().finish(); }

 private:
  struct Row {
    Line line;
    std::vector<TextField> fields;
    std::vector<double> integers;
    Index place = 0;
    bool exists = false;
    bool is_plain = false;  ///< It has `integers`. Pixels are such rows, and come by the hundred million.
    bool is_split = false;  ///< Its quotes are in order.
  };

  const Row& row() const { return rows_[current_]; }

  /// Takes the line "sep=;" by which a file tells Excel its delimiter.
  void take_stated_delimiter() {
    const Line* first = lines_.peek(0);
    if (first == nullptr || !first->text.starts_with("sep=") || first->text.size() != 5) return;
    if (!options_.delimiter) options_.delimiter = first->text.back();
    lines[LineKind::kComment].add(1);
    lines_.take(rows_[0].line);
  }

  /// The lines that show how the table is written: those without a #, unless that leaves just a header.
  std::vector<const Line*> basis_of(std::span<const Line* const> all, std::vector<Line>& comments) const {
    std::vector<const Line*> plain, with_hashed;
    for (const Line* one : all) {
      if (one->kind == Line::Kind::kContent) plain.push_back(one);
      if (one->kind == Line::Kind::kHash && plain.empty()) {
        comments.push_back({one->text.substr(one->text.find('#') + 1), one->number});
        if (const std::size_t colon = one->text.find(": "); colon != std::string::npos && !options_.known_names.empty())
          comments.push_back({one->text.substr(colon + 2), one->number});
      }
      if (one->kind >= Line::Kind::kHash && !plain.empty()) with_hashed.push_back(one);
    }
    if (plain.empty()) context_.refuse("holds no numbers, only blank lines and comments; check the file");
    return plain.size() == 1 && !split_row(*plain[0], ',').has_numbers() &&
                   !split_row(*plain[0], kSpaces).has_numbers() && !split_row(*plain[0], ';').has_numbers()
               ? with_hashed
               : plain;
  }

  bool is_hashed_row(const Line& one) const {
    return one.number > above_rows_ && !options_.as_release_0_1 && shape_->is_row(split_row(one, *delimiter));
  }

  /// Whether a line starts with a word, and is no row, or a cut or faulty one. In a single column it may be a bad
  /// value.
  bool is_note(const SampleRow& one) const {
    if (layout.width > 1 && one.size() == 1 && one.kinds[0] == CellKind::kCode)
      return one.line->text.find(' ') != std::string::npos;
    if (layout.width == 1 || one.kinds[0] != CellKind::kWord || shape_->is_row(one)) return false;
    const bool fits = shape_->fits(one.fields);
    const std::string_view first = one.fields[0].text;
    if (!one.has_numbers())
      return filled_width(one.fields) == 1 ||
             (shape_->has_numbers && (!fits || shape_->count_in_numbers(one, CellKind::kWord) > 0));
    return first.find(':') != std::string_view::npos ||
           (!fits && (shape_->votes[0] > 0 || first.find(' ') != std::string_view::npos));
  }

  /// Whether this line and all below it are notes.
  bool starts_footer(const Row& one) {
    constexpr Index kMostLines = 40;
    // Nearly every line is a row, and is quickly known by its last number.
    const Index last =
        std::find_if(shape_->votes.rbegin(), shape_->votes.rend(), [](Index vote) { return vote > 0; }).base() -
        shape_->votes.begin() - 1;
    if (last >= 0 && last < std::ssize(one.fields) && shape_->fits(one.fields) &&
        one.fields[0].text.find(':') == std::string_view::npos) {
      if (const std::string_view text = one.fields[last].text; !text.empty() && !starts_letter(text[0])) return false;
    }
    if (!is_note(split_row(one.line, *delimiter))) return false;
    for (Index more = 0; lines_.peek(more) != nullptr; ++more) {
      const Line& other = *lines_.peek(more);

      if (more == kMostLines || (other.kind == Line::Kind::kContent && !is_note(split_row(other, *delimiter))))
        return false;
    }
    return true;
  }

  void pass_over(const Line& one, LineKind kind, std::string_view as) {
    if (!as.empty() && lines[kind].count < Lines::kListed)
      context_.note("line {}: {} is passed over as {}", one.number, quote(one.text), as);
    lines[kind].add(one.number);
  }

  /// Takes the lines up to the next row.
  bool fetch(Row& next) {
    next.integers.resize(layout.width);
    for (Line& one = next.line; lines_.take(one);) {
      if (one.number == header_line_) {
        pass_over(one, LineKind::kHeader, "");
      } else if (one.kind <= Line::Kind::kEmptyRow) {
        // pandas writes a row of NaN as delimiters alone, so it has its place among the rows.
        if (one.kind == Line::Kind::kEmptyRow && one.number > above_rows_ && delimiter != kSpaces) ++places_;
        pass_over(one, LineKind::kBlank, "");
      } else if (one.kind == Line::Kind::kHash && !is_hashed_row(one)) {
        const Line bare = {one.text.substr(one.text.find('#') + 1)};
        const SampleRow split = split_row(bare, *delimiter);
        const bool is_like_row = shape_->fits(split.fields) && split.has_numbers() &&
                                 (delimiter != kSpaces || split.count(CellKind::kNumber) >= layout.width - 1);
        pass_over(one, LineKind::kComment,
                  is_like_row && one.number > header_line_ ? "a comment; if it is a row, remove the #" : "");
      } else if (one.number <= above_rows_) {
        pass_over(one, LineKind::kNote, "a title or a note");
      } else {
        next.is_plain = split_small_integers(one.text, *delimiter, next.fields, next.integers);
        next.is_split = next.is_plain || split_fields(one.text, *delimiter, next.fields);
        if (next.is_plain || places_ == 0 || !starts_footer(next)) {
          next.place = places_++;
          return next.exists = true;
        }
        pass_over(one, LineKind::kNote, "a note below the table");
      }
    }
    next.place = places_;
    return next.exists = false;
  }

  void check(const Row& one) const {
    if (!one.is_plain && one.line.text.find('\n') != std::string::npos && !options_.as_release_0_1)
      check_quoted_lines(one.line);
    if (!one.is_split) {
      context_.refuse("line {}, column {}: {} has unbalanced quotes; quote whole fields", line, one.fields.size(),
                      quote(one.fields.back().text));
    }
    if (std::ssize(one.fields) < layout.width || filled_width(one.fields) > layout.width) {
      context_.refuse(
          "line {} is ragged: {} has {} field(s), but line {} has {}; give every row the same number of values and the "
          "same delimiter, and put # before notes",
          line, quote(one.line.text), one.fields.size(), shape_->width_line, layout.width);
    }
  }

  /// A quoted field may hold line breaks, but no row.
  void check_quoted_lines(const Line& joined) const {
    Index parts = 0;
    Index rows = 0;
    for (std::size_t start = 0; start < joined.text.size(); ++parts) {
      const std::size_t end = std::min(joined.text.find('\n', start), joined.text.size());
      Line part = {joined.text.substr(start, end - start)};
      std::erase(part.text, '"');
      rows += shape_->is_row(split_row(part, *delimiter)) ? 1 : 0;
      start = end + 1;
    }
    if (rows < 2) return;
    context_.refuse(
        "line {} has a stray quote mark: with that of line {} it would make one field of {} rows; remove or double "
        "both",
        line, line + parts - 1, rows);
  }

  std::unique_ptr<ByteStream> stream_;
  ReadOptions options_;
  TextContext context_;
  TextLines lines_;
  std::optional<TextShape> shape_;
  std::vector<SampleRow> sample_;
  Index header_line_ = 0;
  Index above_rows_ = 0;     ///< The last line of the titles and the header.
  std::array<Row, 2> rows_;  ///< The current one, and the next.
  int current_ = 0;
  Index places_ = 0;
  std::string cell_;
  int digits_ = 0;  ///< The most significant digits of any number so far.
};

}  // namespace

std::unique_ptr<Table> make_text_table(std::unique_ptr<ByteStream> stream, const ReadOptions& options) {
  return std::make_unique<TextTable>(std::move(stream), options);
}

}  // namespace haarflow
