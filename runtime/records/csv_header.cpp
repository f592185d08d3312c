#include "runtime/records/csv_header.hpp"

#include <algorithm>
#include <map>

#include "runtime/records/csv_row.hpp"
#include "runtime/records/encoding.hpp"
#include "runtime/records/record.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t rows_searched = 50;

// A row, read with one separator.
struct Candidate {
  std::size_t filled() const noexcept {
    return static_cast<std::size_t>(
        std::ranges::count_if(header.names, [](const std::string& name) { return !trimmed(name).empty(); }));
  }

  CsvHeader header;
  std::size_t matches = 0;  // of the workflow's columns
  bool has_all_required = true;
  bool before_a_blank = false;
};

class Search {
 public:
  Search(const std::string& text, const std::function<bool()>& more, const RecordLayout& layout, char usual)
      : text_(text), more_(more), layout_(layout), separators_(usual + std::string(",;\t|")) {
    separators_.erase(separators_.rfind(usual), 1);
  }

  std::optional<CsvHeader> run() {
    for (std::size_t start = 0; rows_.size() < rows_searched && !is_settled();) {
      const std::size_t end = line_end(start);
      if (start >= text_.size()) break;
      const std::string_view line = trimmed(std::string_view(text_).substr(start, end - start));
      std::size_t next = end + 1;
      if (const std::size_t at = line.starts_with('"') ? 1 : 0;
          rows_.empty() && line.size() >= at + 4 && is_same_name(line.substr(at, 4), "sep=")) {
        separators_ = std::string(1, line.size() == at + 4 ? '\t' : line[at + 4]);
      } else if (line.find_first_not_of(",;\t|\" ") == std::string_view::npos) {
        for (std::size_t i = 0; !rows_.empty() && i < separators_.size(); ++i) rows_.back()[i].before_a_blank = true;
      } else if (const Candidate& best = add_row(start); best.matches != 0 && best.has_all_required) {
        if (!found_ || replaces_title(*found_, best)) {
          found_ = best.header;
          next = best.header.end;
        }
      }
      start = next;
    }
    return found_ || rows_.empty() ? found_ : best_guess().header;
  }

 private:
  // A title can have the name of a column in it, so the row after it has a say.
  bool is_settled() const noexcept { return found_ && rows_.size() > found_->rows_skipped + 1; }

  bool replaces_title(const CsvHeader& title, const Candidate& next) const {
    return next.header.names != title.names &&
           (rows_[title.rows_skipped][0].before_a_blank || next.header.names.size() > title.names.size());
  }

  bool read_more() const { return text_.size() <= longest_record && more_(); }

  std::size_t line_end(std::size_t start) const {
    while (text_.find('\n', start) == std::string::npos && read_more()) {
    }
    return std::min(text_.size(), text_.find('\n', start));
  }

  Candidate read_with(std::size_t start, char separator) const {
    constexpr std::size_t longest_header = std::size_t{1} << 20U;
    CsvRow row;
    do {
      row.scan(std::string_view(text_).substr(start, longest_header), separator);
    } while ((row.state == CsvRow::State::open_quote || start + row.size == text_.size()) &&
             text_.size() < start + longest_header && read_more());
    row.scan(std::string_view(text_).substr(start, longest_header), separator);
    Candidate candidate{CsvHeader{separator, {}, std::min(text_.size(), start + row.size + 1), rows_.size()}};
    if (row.state != CsvRow::State::whole) row.cells.clear();
    std::string room;
    for (const CsvField& cell : row.cells) {
      const std::string_view name = cell.text(room);
      candidate.header.names.push_back(is_utf8(name) ? std::string(name) : from_windows_1252(name).value_or(""));
    }
    const auto has = [&](const std::string& column) {
      return std::ranges::any_of(candidate.header.names,
                                 [&](const std::string& name) { return is_same_name(name, column); });
    };
    for (const InputField& field : layout_.fields) {
      candidate.matches += has(field.column) ? 1U : 0U;
      if (!has(field.column) && !field.default_value) candidate.has_all_required = false;
    }
    candidate.matches += static_cast<std::size_t>(std::ranges::count_if(layout_.record_keys, has));
    return candidate;
  }

  static auto rank(const Candidate& candidate) noexcept {
    return std::pair(candidate.matches, candidate.header.names.size());
  }

  const Candidate& add_row(std::size_t start) {
    std::vector<Candidate> row;
    for (const char separator : separators_) row.push_back(read_with(start, separator));
    return *std::ranges::max_element(rows_.emplace_back(std::move(row)), {}, rank);
  }

  // The separator that gives the most rows one width above 1, and that width.
  std::pair<std::size_t, std::size_t> steadiest() const {
    std::pair<std::size_t, std::size_t> best{0, 1};
    std::pair<std::size_t, std::size_t> best_rank{0, 0};
    for (std::size_t separator = 0; separator < separators_.size(); ++separator) {
      std::map<std::size_t, std::size_t> rows_by_width;
      for (const auto& row : rows_) ++rows_by_width[row[separator].header.names.size()];
      const auto [width, rows] = *std::ranges::max_element(
          rows_by_width, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
      if (width > 1 && std::pair(rows, width) > best_rank) {
        best = {separator, width};
        best_rank = {rows, width};
      }
    }
    return best;
  }

  const Candidate& after_titles(const Candidate& header, std::size_t separator) const {
    if (header.header.rows_skipped != 1) return header;
    const Candidate& above = rows_[0][separator];
    if (above.header.names.size() != 1 || above.before_a_blank) return header;
    throw Error(shown(above.header.names[0]) +
                " could be a title, or the header of a single column; declare a column in \"inputs\" to tell which");
  }

  // Taking a title for the header fails every record, while skipping the header would go unnoticed. So it is slow to
  // skip.
  const Candidate& best_guess() const {
    const Candidate* nearest = rows_[0].data();
    for (const auto& row : rows_) {
      for (const Candidate& candidate : row) nearest = candidate.matches > nearest->matches ? &candidate : nearest;
    }
    if (nearest->matches != 0) return *nearest;
    const auto [separator, width] = steadiest();
    for (const auto& row : rows_) {
      const Candidate& candidate = row[separator];
      const bool set_apart = candidate.before_a_blank && candidate.filled() != width && candidate.filled() + 1 != width;
      if (width == 1 || (candidate.filled() > 1 && !set_apart) ||
          (width == 2 && trimmed(candidate.header.names.empty() ? "-" : candidate.header.names[0]).empty()))
        return after_titles(candidate, separator);
    }
    return rows_[0][separator];
  }

  const std::string& text_;
  const std::function<bool()>& more_;
  const RecordLayout& layout_;
  std::string separators_;
  std::vector<std::vector<Candidate>> rows_;
  std::optional<CsvHeader> found_;  // a row with all the required columns
};

}  // namespace

std::optional<CsvHeader> find_csv_header(const std::string& text, const std::function<bool()>& more,
                                         const RecordLayout& layout, char usual_separator) {
  return Search(text, more, layout, usual_separator).run();
}

}  // namespace cellflow::detail
