#include "runtime/records/csv_header.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <map>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "runtime/records/csv_row.hpp"
#include "runtime/records/record.hpp"
#include "runtime/text/encoding.hpp"
#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t rows_searched = 50;

// A possible header: one row, split with one of the possible separators.
struct Candidate {
  std::size_t filled_fields() const noexcept {
    return static_cast<std::size_t>(
        std::ranges::count_if(header.names, [](const std::string& name) { return !trimmed(name).empty(); }));
  }

  CsvHeader header;
  std::size_t start = 0;    // the offset of the row in the text
  std::size_t matches = 0;  // how many of the workflow's columns the row has
  bool has_all_required = true;
  bool before_blank_line = false;
};

// Reads the first rows of a text with each possible separator, and picks the header among them.
class HeaderSearch {
 public:
  HeaderSearch(const std::string& text, const std::function<bool()>& more, const RecordLayout& layout,
               const HeaderHints& hints)
      : text_(text),
        more_(more),
        layout_(layout),
        hints_(hints),
        separators_(hints.usual_separator + std::string(",;\t|")) {
    separators_.erase(separators_.rfind(hints.usual_separator), 1);
    if (hints.options.separator) separators_ = *hints.options.separator;
  }

  std::optional<CsvHeader> run() {
    std::size_t start = 0;
    while (rows_.size() < rows_searched && !is_settled()) {
      const std::size_t end = line_end(start);
      if (start >= text_.size()) break;
      const std::string_view line = trimmed(std::string_view(text_).substr(start, end - start));
      std::size_t next = end + 1;
      const std::size_t at = line.starts_with('"') ? 1 : 0;
      if (!hints_.comment.empty() && std::string_view(text_).substr(start).starts_with(hints_.comment)) {
        // A comment is no row.
      } else if (rows_.empty() && line.size() >= at + 4 && is_same_name(line.substr(at, 4), "sep=")) {
        // A first line such as "sep=;" names the separator. If that is a tab, trimmed() has removed it.
        separators_ = hints_.options.separator.value_or(line.size() == at + 4 ? '\t' : line[at + 4]);
      } else if (line.find_first_not_of(",;\t|\" ") == std::string_view::npos) {
        note_blank_line();
      } else {
        const Candidate& best = add_row(start);
        const bool has_columns = best.matches != 0 && best.has_all_required;
        if (has_columns && (!found_ || replaces_title(*found_, best))) {
          found_ = best.header;
          next = best.header.end;
        }
      }
      start = next;
    }
    if (found_ || rows_.empty()) return found_;
    return unmatched_header();
  }

 private:
  // Returns the best guess, where no row has all the required columns.
  CsvHeader unmatched_header() const {
    if (rows_.size() < rows_searched) return best_guess().header;
    const std::string limit = "the header must be among the first " + std::to_string(rows_searched) + " rows";
    const auto starts_with = [&](const std::vector<Candidate>& row, std::string_view prefix) {
      return std::string_view(text_).substr(row[0].start).starts_with(prefix);
    };
    const auto has_match = [](const Candidate& candidate) { return candidate.matches != 0; };
    const auto is_comment = [&](const auto& row) {
      return starts_with(row, "#") && std::ranges::none_of(row, has_match);
    };
    if ((starts_with(rows_[0], "##") || starts_with(rows_[0], "# ")) && std::ranges::all_of(rows_, is_comment)) {
      throw Error(limit + ", and those look like comments; skip them with --comment " +
                  (starts_with(rows_[0], "##") ? "'##'" : "'#'"));
    }
    const Candidate& guess = best_guess();
    CsvHeader header = guess.header;
    if (guess.matches == 0) header.advice = ". Or else " + limit + ", not counting those that --comment skips";
    return header;
  }

  void note_blank_line() {
    if (rows_.empty()) return;
    for (std::size_t i = 0; i < separators_.size(); ++i) rows_.back()[i].before_blank_line = true;
  }

  // A title row can contain the name of a column, so the search goes on for one row after a match.
  bool is_settled() const noexcept { return found_ && rows_.size() > found_->rows_skipped + 1; }

  // Returns whether the earlier match was only a title, and `next` is the real header.
  bool replaces_title(const CsvHeader& title, const Candidate& next) const {
    return next.header.names != title.names &&
           (rows_[title.rows_skipped][0].before_blank_line || next.header.names.size() > title.names.size());
  }

  bool read_more() const { return text_.size() <= longest_record && more_(); }

  std::size_t line_end(std::size_t start) const {
    while (text_.find('\n', start) == std::string::npos) {
      if (!read_more()) break;
    }
    return std::min(text_.size(), text_.find('\n', start));
  }

  Candidate read_with(std::size_t start, char separator) const {
    constexpr std::size_t longest_header = std::size_t{1} << 20U;
    const CsvDialect dialect{.separator = separator, .quote = hints_.options.quote.value_or('"')};
    CsvRow row;
    for (;;) {
      row.scan(std::string_view(text_).substr(start, longest_header), dialect);
      const bool may_continue = row.state == CsvRow::State::open_quote || start + row.size == text_.size();
      if (!may_continue || text_.size() >= start + longest_header) break;
      if (!read_more()) break;
    }
    // Even a read that finds no more text can move text_, which the row's fields point into.
    row.scan(std::string_view(text_).substr(start, longest_header), dialect);
    Candidate candidate{.header = CsvHeader{.dialect = dialect,
                                            .end = std::min(text_.size(), start + row.size + 1),
                                            .rows_skipped = rows_.size()},
                        .start = start};
    if (row.state != CsvRow::State::whole) row.fields.clear();
    std::string buffer;
    for (const CsvField& field : row.fields) {
      const std::string_view name = field.text(buffer);
      candidate.header.names.push_back(is_utf8(name) ? std::string(name) : from_windows_1252(name).value_or(""));
    }
    std::unordered_set<std::u32string> names;
    for (const std::string& name : candidate.header.names) names.insert(folded_name(name));
    const auto has = [&](const std::string& column) { return names.contains(folded_name(column)); };
    for (const InputField& field : layout_.fields) {
      if (has(field.column)) {
        ++candidate.matches;
      } else if (!field.default_value) {
        candidate.has_all_required = false;
      }
    }
    candidate.matches += static_cast<std::size_t>(std::ranges::count_if(layout_.record_keys, has));
    return candidate;
  }

  static auto rank(const Candidate& candidate) noexcept {
    return std::pair(candidate.matches, candidate.header.names.size());
  }

  // Splits the row at `start` with each separator, and returns the best of the candidates.
  const Candidate& add_row(std::size_t start) {
    std::vector<Candidate> row;
    for (const char separator : separators_) row.push_back(read_with(start, separator));
    rows_.push_back(std::move(row));
    return *std::ranges::max_element(rows_.back(), {}, rank);
  }

  // Finds the separator that splits the most rows into the same number of fields, which must be more than one. Returns
  // its index in separators_, and that number of fields. A line inside a quoted field counts towards that field's row.
  std::pair<std::size_t, std::size_t> most_consistent_separator() const {
    std::pair<std::size_t, std::size_t> best{0, 1};
    std::pair<std::size_t, std::size_t> best_rank{0, 0};
    for (std::size_t separator = 0; separator < separators_.size(); ++separator) {
      std::map<std::size_t, std::size_t> rows_by_width;
      const CsvHeader* whole_row = nullptr;
      for (const auto& row : rows_) {
        const Candidate& line = row[separator];
        if (whole_row == nullptr || whole_row->names.empty() || line.start >= whole_row->end) whole_row = &line.header;
        ++rows_by_width[whole_row->names.size()];
      }
      const auto [width, rows] = *std::ranges::max_element(
          rows_by_width, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
      if (width > 1 && std::pair(rows, width) > best_rank) {
        best = {separator, width};
        best_rank = {rows, width};
      }
    }
    return best;
  }

  // Returns `header`. Throws Error if the only row above it is a single field with no blank line after it, because that
  // row could be the header too.
  const Candidate& checked_header(const Candidate& header, std::size_t separator) const {
    if (header.header.rows_skipped != 1) return header;
    const Candidate& above = rows_[0][separator];
    if (above.header.names.size() != 1 || above.before_blank_line) return header;
    throw Error(shown(above.header.names[0]) +
                " could be a title, or the header of a single column; declare a column in \"inputs\" to tell which");
  }

  // Picks a header when no row has all the required columns. Mistaking a title for the header makes every record fail,
  // whereas skipping the real header would go unnoticed. So a row is skipped only if it is clearly not the header.
  const Candidate& best_guess() const {
    const Candidate* best_match = rows_[0].data();
    for (const auto& row : rows_) {
      for (const Candidate& candidate : row) {
        if (candidate.matches > best_match->matches) best_match = &candidate;
      }
    }
    if (best_match->matches != 0) return *best_match;
    const auto [separator, width] = most_consistent_separator();
    for (const auto& row : rows_) {
      const Candidate& candidate = row[separator];
      const bool set_apart =
          candidate.before_blank_line && candidate.filled_fields() != width && candidate.filled_fields() + 1 != width;
      const std::vector<std::string>& names = candidate.header.names;
      const bool first_of_two_is_unnamed = width == 2 && !names.empty() && trimmed(names[0]).empty();
      if (width == 1 || (candidate.filled_fields() > 1 && !set_apart) || first_of_two_is_unnamed)
        return checked_header(candidate, separator);
    }
    return rows_[0][separator];
  }

  const std::string& text_;
  const std::function<bool()>& more_;
  const RecordLayout& layout_;
  const HeaderHints& hints_;
  std::string separators_;
  std::vector<std::vector<Candidate>> rows_;  // for each row that is not blank, one candidate per separator
  std::optional<CsvHeader> found_;            // a row with all the required columns
};

}  // namespace

std::optional<CsvHeader> find_csv_header(const std::string& text, const std::function<bool()>& more,
                                         const RecordLayout& layout, const HeaderHints& hints) {
  return HeaderSearch(text, more, layout, hints).run();
}

}  // namespace cellflow::detail
