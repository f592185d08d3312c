#include "runtime/records/csv_format.hpp"

#include <algorithm>
#include <atomic>
#include <span>

#include "runtime/records/csv_row.hpp"
#include "runtime/records/encoding.hpp"
#include "runtime/records/record.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* unclosed =
    "a quote is never closed, or has text after it; a quote inside a cell is written twice";

class Csv final : public RecordFormat {
 public:
  Csv(CsvHeader header, const RecordLayout& layout, std::optional<DecimalMark> mark, std::vector<std::string>& notes)
      : description_(List{std::string(1, header.separator), Value::of(header.names), Value::of(mark)}),
        separator_(header.separator),
        names_(std::move(header.names)),
        layout_(layout),
        mark_(mark.value_or(separator_ == ';' ? DecimalMark::usually_comma : DecimalMark::usually_point)),
        mark_uses_(layout.fields.size()) {
    while (names_.size() > 1 && trimmed(names_.back()).empty()) names_.pop_back();
    if (names_.empty()) throw Error(std::string("in the header, ") + unclosed);
    // As in "id, name, price".
    spaced_ = names_.size() > 1 && !names_[0].starts_with(' ') &&
              std::all_of(names_.begin() + 1, names_.end(),
                          [](const std::string& name) { return name.starts_with(' ') && !name.ends_with(' '); });
    for (std::size_t i = 1; spaced_ && i < names_.size(); ++i) names_[i].erase(0, 1);
    for (const InputField& field : layout.fields) {
      columns_.push_back(column_of(field.column));
      if (columns_.back() != std::string_view::npos) continue;
      const std::string missing = "there is no column " + in_quotes(field.column);
      if (!field.default_value) throw Error(missing + advice(field.column, names_));
      notes.push_back(missing + ", so every record has its default" + suggestion(field.column, names_));
    }
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const bool repeated = std::ranges::count(names_, names_[i]) > 1;
      if (!layout.keeps(names_[i]) || (repeated && trimmed(names_[i]).empty())) continue;
      if (repeated) refuse_duplicate(names_[i]);
      kept_.push_back(i);
    }
  }

  std::optional<Cut> cut(std::string_view text, bool last) override {
    std::optional<Cut> line = cut_line(text, last);
    if (!line) return line;
    if (line->record.find('"') == std::string_view::npos) {
      const bool blank = std::ranges::all_of(
          line->record, [&](char letter) { return letter == separator_ || letter == ' ' || letter == '\t'; });
      if (blank) line->record = {};
      return line;
    }
    row_.scan(text, separator_);
    const bool whole = row_.state == CsvRow::State::whole;
    if (!last && text.size() <= longest_record &&
        (whole ? row_.size == text.size() : row_.state == CsvRow::State::open_quote))
      return std::nullopt;
    // A stray quote must not take good lines along, and the lines of a cell must not pass for records.
    std::size_t size = row_.size;
    if (!whole) {
      const std::optional<std::size_t> end = end_of_broken_row(text, line->size, separator_);
      if (!end && !last && text.size() <= longest_record) return std::nullopt;
      size = end.value_or(0);
    } else if (size >= line->size && !fits(row_) && each_line_fits(text.substr(line->size, size - line->size))) {
      size = 0;
    }
    if (size == 0) return Cut{line->size, line->lines, line->record, unclosed};
    const std::string_view all = text.substr(0, size + 1);
    return Cut{all.size(), static_cast<std::size_t>(std::ranges::count(all, '\n')),
               row_.is_blank() ? "" : without_line_end(all), whole ? nullptr : unclosed};
  }

  void read(std::string_view record, Value* values) const override {
    const CsvRow& row = checked_row(record);
    std::string room;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const InputField& field = layout_.fields[i];
      *values++ = columns_[i] == std::string_view::npos ? field.from_data(nullptr)
                                                        : field.from_cell(cell(row, columns_[i], room), mark_);
      if (field.type == InputField::Type::real && columns_[i] != std::string_view::npos)
        note_mark(i, row.cells[columns_[i]].raw);
    }
    if (!layout_.whole_record && layout_.record_keys.empty()) return;
    Map map;
    for (const std::size_t column : kept_) map.set(names_[column], cell(row, column, room));
    *values = std::move(map);
  }

  Value whole(std::string_view record) const override {
    const CsvRow& row = checked_row(record);
    std::string room;
    Map map;
    for (std::size_t column = 0; column < names_.size(); ++column) map.set(names_[column], cell(row, column, room));
    return map.size() == names_.size() ? Value(std::move(map)) : Value(record);
  }

  std::string context(bool decoded) const override {
    const bool mark_is_given = mark_ == DecimalMark::point || mark_ == DecimalMark::comma;
    if (decoded) return Value(List{Value::of(names_), mark_is_given ? Value::of(mark_) : Value()}).to_json();
    return Value(List{Value::of(names_), std::string(1, separator_), spaced_, Value::of(mark_)}).to_json();
  }

  Value description() const override { return description_; }

  // Relaxed, both: see note_mark().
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
      if (mark_uses_[i].load(std::memory_order_relaxed) != both) continue;  // Relaxed: see note_mark().
      notes.push_back("the column " + in_quotes(layout_.fields[i].column) + " has both decimal marks. A " + usual +
                      " before three digits was read as one, but may separate thousands; say which with --decimal");
    }
    return notes;
  }

 private:
  [[noreturn]] static void refuse_duplicate(const std::string& name) {
    throw Error("the header has the column " + in_quotes(name) + " twice; rename one");
  }

  static std::string_view without_line_end(std::string_view text) noexcept {
    return text.substr(0, text.find_last_not_of("\r\n") + 1);
  }

  std::size_t column_of(const std::string& wanted) const {
    const bool exact = std::ranges::count(names_, wanted) != 0;
    const auto matches = [&](const std::string& name) { return exact ? name == wanted : is_same_name(name, wanted); };
    if (std::ranges::count_if(names_, matches) > 1) refuse_duplicate(wanted);
    const auto found = std::ranges::find_if(names_, matches);
    return found == names_.end() ? std::string_view::npos : static_cast<std::size_t>(found - names_.begin());
  }

  bool fits(const CsvRow& row) const noexcept {
    return row.cells.size() >= names_.size() &&
           std::ranges::all_of(std::span(row.cells).subspan(names_.size()),
                               [](const CsvField& extra) { return trimmed(extra.raw).empty(); });
  }

  bool each_line_fits(std::string_view lines) const {
    CsvRow row;
    for (std::size_t start = 0, end = 0; start < lines.size(); start = end + 1) {
      end = std::min(lines.size(), lines.find('\n', start));
      row.scan(lines.substr(start, end - start), separator_);
      if (!row.is_blank() && (row.state != CsvRow::State::whole || !fits(row))) return false;
    }
    return !lines.empty();
  }

  // Relaxed: the flags are read after the run. Each is written once, so its line stays shared.
  void note_mark(std::size_t field, std::string_view cell) const noexcept {
    const auto use = static_cast<std::uint8_t>(mark_use(cell, mark_));
    if ((mark_uses_[field].load(std::memory_order_relaxed) & use) != use)
      mark_uses_[field].fetch_or(use, std::memory_order_relaxed);
  }

  std::string_view cell(const CsvRow& row, std::size_t column, std::string& room) const {
    const std::string_view text = row.cells[column].text(room);
    return spaced_ && column != 0 && !row.cells[column].quoted && text.starts_with(' ') ? text.substr(1) : text;
  }

  bool is_the_header(const CsvRow& row) const noexcept {
    for (std::size_t column = 0; column < names_.size(); ++column) {
      const std::string_view text = row.cells[column].raw;
      if (trimmed(text.substr(text.starts_with(utf8_mark) ? utf8_mark.size() : 0)) != trimmed(names_[column]))
        return false;
    }
    return names_.size() > 1;
  }

  // It stays valid until this thread's next call.
  const CsvRow& checked_row(std::string_view record) const {
    static thread_local CsvRow row;
    row.scan(record, separator_);
    if (row.state != CsvRow::State::whole) throw Error(unclosed);
    if (!fits(row)) {
      throw Error("the row has " + std::to_string(row.cells.size()) + " cells, and the header " +
                  std::to_string(names_.size()) +
                  (row.cells.size() > names_.size() ? "; a cell with the separator in it needs quotes" : "") +
                  (names_.size() == 1 && separator_ == ',' ? ", or --decimal comma if it is a number" : ""));
    }
    if (is_the_header(row)) throw Error("the row repeats the header");
    return row;
  }

  const Value description_;
  const char separator_;
  std::vector<std::string> names_;
  const RecordLayout& layout_;
  const DecimalMark mark_;
  mutable std::vector<std::atomic<std::uint8_t>> mark_uses_;  // of each field, as bits
  bool spaced_ = false;
  std::vector<std::size_t> columns_;  // of the layout's fields
  std::vector<std::size_t> kept_;     // in `record`
  CsvRow row_;                        // for cut()
};

}  // namespace

std::unique_ptr<RecordFormat> make_format(const Value& description, const RecordLayout& layout) {
  if (description.is_null()) return make_json_lines(layout);
  std::vector<std::string> told_already;
  return make_csv({description.at(0).as_string().at(0), description.at(1).as<std::vector<std::string>>()}, layout,
                  description.at(2).as<std::optional<DecimalMark>>(), told_already);
}

std::unique_ptr<RecordFormat> make_csv(CsvHeader header, const RecordLayout& layout, std::optional<DecimalMark> mark,
                                       std::vector<std::string>& notes) {
  if (header.names.size() == 1 && header.separator == ',' && mark == DecimalMark::comma) header.separator = ';';
  return std::make_unique<Csv>(std::move(header), layout, mark, notes);
}

}  // namespace cellflow::detail
