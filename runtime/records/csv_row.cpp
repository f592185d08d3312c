#include "runtime/records/csv_row.hpp"

#include <algorithm>

#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {
namespace {

std::size_t closing_quote(std::string_view text, std::size_t opening) noexcept {
  std::size_t at = text.find('"', opening + 1);
  while (at != std::string_view::npos && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

}  // namespace

std::string_view CsvField::text(std::string& room) const {
  if (!quoted || (raw.find('"') == std::string_view::npos && raw.find('\r') == std::string_view::npos)) return raw;
  room.clear();
  for (std::size_t at = 0; at < raw.size(); ++at) {
    if (raw[at] == '"' || raw.substr(at, 2) == "\r\n") ++at;
    room += raw[at];
  }
  return room;
}

// It ends at `size`. Many TSV files have no quoting, so there a quote can be a letter like any other.
void CsvRow::scan_cell(std::string_view text, std::size_t start, char separator) {
  const auto ends_a_cell = [&](std::size_t at) {
    return at >= text.size() || text[at] == separator || text[at] == '\n';
  };
  const std::size_t opening = text.find_first_not_of(' ', start);
  if (opening != std::string_view::npos && text[opening] == '"') {
    const std::size_t closing = closing_quote(text, opening);
    const std::string_view inside = text.substr(opening + 1, closing - opening - 1);
    size = closing == std::string_view::npos ? text.size()
                                             : std::min(text.size(), text.find_first_not_of(" \r", closing + 1));
    if (closing != std::string_view::npos && ends_a_cell(size)) return cells.push_back({inside, true});
    if (closing == std::string_view::npos || separator != '\t' || inside.find('\n') != std::string_view::npos) {
      state = closing == std::string_view::npos ? State::open_quote : State::text_after_quote;
      return;
    }
  }
  for (size = start; !ends_a_cell(size);) ++size;
  cells.push_back({text.substr(start, size - start)});
}

void CsvRow::scan(std::string_view text, char separator) {
  cells.clear();
  state = State::whole;
  for (std::size_t start = 0;; start = size + 1) {
    scan_cell(text, start, separator);
    if (state != State::whole) return;
    if (size == text.size() || text[size] == '\n') break;
  }
  while (!cells.back().quoted && cells.back().raw.ends_with('\r')) cells.back().raw.remove_suffix(1);
}

std::optional<std::size_t> end_of_broken_row(std::string_view text, std::size_t second_line, char separator) noexcept {
  if (std::ranges::count(text.substr(0, second_line), '"') % 2 == 0) return 0;
  const auto is_border = [&](char letter) { return letter == separator || letter == '\n' || letter == '\r'; };
  for (std::size_t at = text.find('"', second_line); at != std::string_view::npos; at = text.find('"', at + 1)) {
    const bool closes = at + 1 == text.size() || is_border(text[at + 1]);
    if (is_border(text[text.find_last_not_of(' ', at - 1)]) && !closes) return 0;  // it opens another row's cell
    if (closes && text.find('\n', at) != std::string_view::npos) return text.find('\n', at);
    if (!closes && text[at + 1] == '"') ++at;
  }
  return std::nullopt;
}

// One quoted cell that is empty is how a file of one column writes an empty value.
bool CsvRow::is_blank() const noexcept {
  return state == State::whole && (cells.size() != 1 || !cells[0].quoted) &&
         std::ranges::all_of(cells, [](const CsvField& cell) { return trimmed(cell.raw).empty(); });
}

}  // namespace cellflow::detail
