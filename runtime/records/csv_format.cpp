#include "runtime/records/csv_format.hpp"

#include <algorithm>
#include <atomic>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/records/csv_row.hpp"
#include "runtime/records/parquet_format.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_layout.hpp"
#include "runtime/text/encoding.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* bad_quote_message =
    "a quote is never closed, or has text after it; a quote inside a cell is written twice. If quotes are ordinary "
    "text in this file, say so with --quote none";

constexpr const char* ambiguous_quote_message =
    "a quoted cell has several lines that each look like a whole row. If quotes are ordinary text in this file, say so "
    "with --quote none; if it is one cell, with --quote double";

// Each thread reuses one row, so that scanning allocates nothing.
CsvRow& own_row() noexcept {
  static thread_local CsvRow row;
  return row;
}

// Reads CSV and TSV rows, and matches their columns to the layout's inputs by the names in the header.
class CsvFormat final : public RecordFormat {
 public:
  CsvFormat(CsvHeader header, const RecordLayout& layout, const CsvOptions& options, std::vector<std::string>& notes)
      : description_(List{std::string{header.dialect.separator, header.dialect.quote}, Value::of(header.names),
                          Value::of(options.decimal_mark), Value::of(options.nulls)}),
        dialect_(header.dialect),
        quote_is_given_(options.quote.has_value()),
        names_(std::move(header.names)),
        header_width_(names_.size()),
        layout_(layout),
        nulls_(options.nulls),
        mark_(options.decimal_mark.value_or(dialect_.separator == ';' ? DecimalMark::usually_comma
                                                                      : DecimalMark::usually_point)),
        mark_uses_(layout.fields.size()) {
    nulls_.insert(nulls_.end(), layout.nulls.begin(), layout.nulls.end());
    while (names_.size() > 1 && trimmed(names_.back()).empty()) names_.pop_back();
    if (names_.empty()) throw Error(std::string("in the header, ") + bad_quote_message);
    // Some files put a space after each separator, as in "id, name, price". That space is not part of the field.
    space_after_separator_ = names_.size() > 1 && !names_[0].starts_with(' ') &&
                             std::all_of(names_.begin() + 1, names_.end(), [](const std::string& name) {
                               return name.starts_with(' ') && !name.ends_with(' ');
                             });
    if (space_after_separator_) {
      for (std::size_t i = 1; i < names_.size(); ++i) names_[i].erase(0, 1);
    }
    trimmed_first_name_ = trimmed(names_[0]);
    columns_ = layout_.match_columns(names_, header.advice, notes);
    record_columns_ = layout_.kept_columns(names_);
  }

  std::optional<Cut> cut(std::string_view text, bool last) override {
    std::optional<Cut> line = cut_line(text, last);
    if (!line) return line;
    if (!dialect_.has_quote(line->record)) {
      const bool blank =
          std::ranges::all_of(line->record, [&](char c) { return c == dialect_.separator || c == ' ' || c == '\t'; });
      if (blank) line->record = {};
      return line;
    }
    CsvRow& row = own_row();
    row.scan(text, dialect_);
    const bool whole = row.state == CsvRow::State::whole;
    const bool may_continue = whole ? row.size == text.size() : row.state == CsvRow::State::open_quote;
    if (!last && text.size() <= longest_record && may_continue) return std::nullopt;
    // A stray quote must not swallow the good lines after it, and the lines of a multi-line field must not be mistaken
    // for records. Below, a size of 0 means that only the first line is rejected.
    std::size_t size = row.size;
    if (!whole) {
      const std::optional<std::size_t> end = end_of_broken_row(text, line->size, dialect_);
      if (!end && !last && text.size() <= longest_record) return std::nullopt;
      size = end.value_or(0);
    } else if (size >= line->size && !fits_header(row) &&
               each_line_fits_header(text.substr(line->size, size - line->size))) {
      size = 0;
    }
    if (size == 0)
      return Cut{.size = line->size, .lines = line->lines, .record = line->record, .problem = bad_quote_message};
    const std::string_view all = text.substr(0, size + 1);
    Cut cut{.size = all.size(),
            .lines = static_cast<std::size_t>(std::ranges::count(all, '\n')),
            .record = row.is_blank() ? "" : without_line_end(all),
            .problem = whole ? nullptr : bad_quote_message};
    if (whole && cut.size > line->size && !quote_is_given_ &&
        could_be_several_rows(cut.record, dialect_, header_width_))
      cut.problem = ambiguous_quote_message;
    return cut;
  }

  void read(std::string_view record, Value* values) const override {
    const CsvRow& row = checked_row(record);
    std::string buffer;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const InputField& field = layout_.fields[i];
      *values = columns_[i] == std::string_view::npos ? field.from_data(nullptr)
                                                      : read_field(field, field_text(row, columns_[i], buffer));
      ++values;
      if (field.type == InputField::Type::real && columns_[i] != std::string_view::npos)
        note_mark(i, row.fields[columns_[i]].raw);
    }
    if (!layout_.whole_record && layout_.record_keys.empty()) return;
    Map map;
    for (const std::size_t column : record_columns_) map.set(names_[column], field_text(row, column, buffer));
    if (keeps_unnamed_field(row)) map.set("", field_text(row, names_.size(), buffer));
    *values = std::move(map);
  }

  [[gnu::flatten]] void read_tile(TileCall& call) const override {
    CsvRow& fields = own_row();
    for_each_row(call.rows, [&](std::size_t row) {
      const InputRecord& record = record_in_row(call, row);
      const RowCells values{.first = call.outputs + row, .stride = call.output_stride};
      fields.scan_record(record.text, dialect_);
      if (record.problem != nullptr || !read_row(fields, values, *call.memory)) values[0] = Datum::unknown();
    });
  }

  Value whole(std::string_view record) const override {
    const CsvRow& row = checked_row(record);
    std::string buffer;
    Map map;
    for (std::size_t column = 0; column < names_.size(); ++column)
      map.set(names_[column], field_text(row, column, buffer));
    // A map would lose a field whose column has no name, or that of another, so the row's text is returned then.
    return map.size() == names_.size() && !has_extra_text(row) ? Value(std::move(map)) : Value(record);
  }

  std::string context(bool decoded) const override {
    const bool mark_is_given = mark_ == DecimalMark::point || mark_ == DecimalMark::comma;
    if (decoded) return Value(List{Value::of(names_), mark_is_given ? Value::of(mark_) : Value()}).to_json();
    List context{Value::of(names_), std::string(1, dialect_.separator), space_after_separator_, Value::of(mark_)};
    // Stored keys depend on this text, so it grows only where these options are used.
    if (dialect_.quote != '"' || !nulls_.empty())
      context.emplace_back(List{Value::of(nulls_), static_cast<int>(dialect_.quote)});
    return Value(std::move(context)).to_json();
  }

  std::vector<std::string> column_names() const override {
    std::vector<std::string> names;
    names.reserve(record_columns_.size());
    for (const std::size_t column : record_columns_) names.push_back(names_[column]);
    return names;
  }

  Value description() const override { return description_; }

  // Relaxed, here and in add_observations(): the flags publish no other data, and are read only after the run.
  std::string observations() const override {
    std::string uses;
    for (const auto& use : mark_uses_) uses += static_cast<char>(use.load(std::memory_order_relaxed));
    return uses;
  }

  void add_observations(std::string_view uses) override {
    for (std::size_t i = 0; i < uses.size(); ++i)
      mark_uses_.at(i).fetch_or(static_cast<std::uint8_t>(uses[i]), std::memory_order_relaxed);
  }

  std::vector<std::string> last_notes() const override {
    constexpr auto both = static_cast<unsigned>(MarkUse::assumed) | static_cast<unsigned>(MarkUse::contrary);
    const std::string usual = mark_ == DecimalMark::usually_point ? "point" : "comma";
    std::vector<std::string> notes;
    for (std::size_t i = 0; i < mark_uses_.size(); ++i) {
      // Relaxed: the flags publish no other data, and every record has been read by now.
      if (mark_uses_[i].load(std::memory_order_relaxed) != both) continue;
      notes.push_back("the column " + in_quotes(layout_.fields[i].column) + " has both decimal marks. A " + usual +
                      " before three digits was read as one, but may separate thousands; say which with --decimal");
    }
    return notes;
  }

 private:
  static std::string_view without_line_end(std::string_view text) noexcept {
    return text.substr(0, text.find_last_not_of("\r\n") + 1);
  }

  // Returns false if the row must run by itself.
  bool read_row(const CsvRow& row, RowCells values, TileMemory& memory) const {
    if (row.state != CsvRow::State::whole || !fits_header(row) || is_the_header(row) || keeps_unnamed_field(row))
      return false;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const InputField& field = layout_.fields[i];
      const std::size_t column = columns_[i];
      const Datum value = column == std::string_view::npos
                              ? field.from_data(nullptr, memory)
                              : field.from_text(unless_null(lasting_text(row, column, memory)), mark_, memory);
      if (value.is_mark()) return false;
      values[i] = value;
      if (field.type == InputField::Type::real && column != std::string_view::npos)
        note_mark(i, row.fields[column].raw);
    }
    if (!layout_.whole_record && layout_.record_keys.empty()) {
      values[columns_.size()] = Datum();
      return true;
    }
    const std::span<Datum> parts = memory.datums(2 * record_columns_.size());
    for (std::size_t i = 0; i < record_columns_.size(); ++i) {
      parts[2 * i] = Datum::of_text(names_[record_columns_[i]]);
      parts[(2 * i) + 1] = Datum::of_text(lasting_text(row, record_columns_[i], memory));
    }
    values[columns_.size()] = Datum::pointing_at(Datum::Kind::map, parts.data(), record_columns_.size());
    return true;
  }

  // Returns an empty text for one that the user has declared to mean that there is no value.
  std::string_view unless_null(std::string_view text) const noexcept {
    return !nulls_.empty() && std::ranges::count(nulls_, trimmed(text)) != 0 ? std::string_view() : text;
  }

  Value read_field(const InputField& field, std::string_view text) const {
    text = unless_null(text);
    try {
      return field.from_text(text, mark_);
    } catch (const Error& error) {
      if (!often_means_null(text)) throw;
      throw Error(error.what() + (". If that means that there is no value, say so with --null '" +
                                  std::string(trimmed(text)) + "', and give the input a default"));
    }
  }

  // Whether a field beyond the named columns is filled.
  bool has_extra_text(const CsvRow& row) const noexcept {
    return std::ranges::any_of(std::span(row.fields).subspan(names_.size()),
                               [](const CsvField& extra) { return !trimmed(extra.raw).empty(); });
  }

  // A row needs a field for every named column. Further ones must be empty, unless it has just as many as the header.
  bool fits_header(const CsvRow& row) const noexcept {
    return row.fields.size() == header_width_ || (row.fields.size() >= names_.size() && !has_extra_text(row));
  }

  // If only the last column has no name, `record` has its text under the empty name, where there is any.
  bool keeps_unnamed_field(const CsvRow& row) const noexcept {
    return layout_.whole_record && header_width_ == names_.size() + 1 && has_extra_text(row) &&
           std::ranges::count(names_, "") == 0;
  }

  bool each_line_fits_header(std::string_view lines) const {
    CsvRow row;
    std::size_t start = 0;
    while (start < lines.size()) {
      const std::size_t end = std::min(lines.size(), lines.find('\n', start));
      row.scan(lines.substr(start, end - start), dialect_);
      if (!row.is_blank() && (row.state != CsvRow::State::whole || !fits_header(row))) return false;
      start = end + 1;
    }
    return !lines.empty();
  }

  // Records how a number in the layout's field `field` uses decimal marks.
  //
  // Relaxed: the flags publish no other data, and are read only after the run. A flag is written only while it is still
  // clear, so the threads can go on sharing its cache line.
  void note_mark(std::size_t field, std::string_view text) const noexcept {
    const auto use = static_cast<std::uint8_t>(mark_use(text, mark_));
    if ((mark_uses_[field].load(std::memory_order_relaxed) & use) != use)
      mark_uses_[field].fetch_or(use, std::memory_order_relaxed);
  }

  std::string_view field_text(const CsvRow& row, std::size_t column, std::string& buffer) const {
    const std::string_view text = row.fields[column].text(buffer);
    if (space_after_separator_ && column != 0 && !row.fields[column].is_quoted() && text.starts_with(' '))
      return text.substr(1);
    return text;
  }

  // As field_text(), but the result points into the record or into `memory`.
  std::string_view lasting_text(const CsvRow& row, std::size_t column, TileMemory& memory) const {
    if (!row.fields[column].is_quoted() && !space_after_separator_) return row.fields[column].raw;
    std::string buffer;
    const std::string_view text = field_text(row, column, buffer);
    return buffer.empty() ? text : memory.copy(text).text();
  }

  bool is_the_header(const CsvRow& row) const noexcept {
    // This is only quicker than the loop: it rules out nearly every row.
    const std::string_view first = row.fields[0].raw;
    if (!first.empty() && static_cast<signed char>(first[0]) > ' ' && !trimmed_first_name_.starts_with(first[0]))
      return false;
    for (std::size_t column = 0; column < names_.size(); ++column) {
      const std::string_view text = row.fields[column].raw;
      if (trimmed(text.substr(text.starts_with(utf8_mark) ? utf8_mark.size() : 0)) != trimmed(names_[column]))
        return false;
    }
    return names_.size() > 1;
  }

  // Splits a record into fields, and throws Error if the row is malformed. The result stays valid until this thread
  // scans another row.
  const CsvRow& checked_row(std::string_view record) const {
    CsvRow& row = own_row();
    row.scan_record(record, dialect_);
    if (row.state != CsvRow::State::whole) throw Error(bad_quote_message);
    if (!fits_header(row)) {
      throw Error("the row has " + std::to_string(row.fields.size()) + " cells, and the header " +
                  std::to_string(names_.size()) +
                  (row.fields.size() > names_.size() ? "; a cell with the separator in it needs quotes" : "") +
                  (names_.size() == 1 && dialect_.separator == ',' ? ", or --decimal comma if it is a number" : ""));
    }
    if (is_the_header(row)) throw Error("the row repeats the header");
    return row;
  }

  const Value description_;
  const CsvDialect dialect_;
  const bool quote_is_given_;
  std::vector<std::string> names_;  // without the unnamed columns at the end
  const std::size_t header_width_;  // with them
  std::string_view trimmed_first_name_;
  const RecordLayout& layout_;
  std::vector<std::string> nulls_;
  const DecimalMark mark_;
  mutable std::vector<std::atomic<std::uint8_t>> mark_uses_;  // the MarkUse bits seen in each field of the layout
  bool space_after_separator_ = false;
  std::vector<std::size_t> columns_;         // the column of each field of the layout, or npos
  std::vector<std::size_t> record_columns_;  // the columns that the workflow's `record` variable holds
};

}  // namespace

std::unique_ptr<RecordFormat> make_format(const Value& description, const RecordLayout& layout) {
  if (description.is_null()) return make_json_lines(layout);
  if (description.kind() == Value::Kind::map) return make_parquet_format(description, layout);
  std::vector<std::string> ignored_notes;  // the process that read the header has shown them
  const std::string_view dialect = description.at(0).as_string();
  CsvHeader header{.dialect = {.separator = dialect.at(0), .quote = dialect.at(1)},
                   .names = description.at(1).as<std::vector<std::string>>()};
  const CsvOptions options{.separator = header.dialect.separator,
                           .decimal_mark = description.at(2).as<std::optional<DecimalMark>>(),
                           .nulls = description.at(3).as<std::vector<std::string>>()};
  return make_csv(std::move(header), layout, options, ignored_notes);
}

std::unique_ptr<RecordFormat> make_csv(CsvHeader header, const RecordLayout& layout, const CsvOptions& options,
                                       std::vector<std::string>& notes) {
  // In a single column of numbers with decimal commas, a comma must not separate fields.
  const bool is_one_column = header.names.size() == 1 && header.dialect.separator == ',' && !options.separator;
  if (is_one_column && options.decimal_mark == DecimalMark::comma) header.dialect.separator = ';';
  return std::make_unique<CsvFormat>(std::move(header), layout, options, notes);
}

}  // namespace cellflow::detail
