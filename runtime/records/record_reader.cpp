#include "runtime/records/record_reader.hpp"

#include <algorithm>

#include "runtime/records/csv_format.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* too_long = "the record is longer than 16 MiB";

std::string extension_of(std::string path) {
  std::ranges::transform(path, path.begin(), lower_case);
  if (path.ends_with(".gz")) path.resize(path.size() - 3);
  const std::string extension = path.substr(path.rfind('.') + 1);
  return extension == "ndjson" ? "jsonl" : extension;
}

}  // namespace

RecordReader::RecordReader(const InputOptions& options, const RecordLayout& layout)
    : name_(options.path == "-" ? "standard input" : options.path), layout_(layout) {
  try {
    open(options, layout);
  } catch (const Error& error) {
    throw InputError(name_ + ": " + error.what());
  }
}

bool RecordReader::read_more(const std::stop_token& stop) {
  ended_ = ended_ || !text_ || !text_->read(rest_, stop);
  if (text_) progress_.store(text_->progress().value_or(-1), std::memory_order_relaxed);  // Relaxed: see progress().
  return !ended_;
}

std::size_t RecordReader::letter_from(std::size_t start) {
  while (rest_.find_first_not_of(" \t\r\n", start) == std::string_view::npos && rest_.size() <= longest_record &&
         read_more({})) {
  }
  return std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n", start));
}

std::string RecordReader::find_format(const InputOptions& options) {
  std::string named = options.format.empty() ? extension_of(options.path) : options.format;
  const std::size_t first = letter_from(0);
  if (first == rest_.size()) return "jsonl";
  if (named == "csv" || named == "tsv" || options.format == "jsonl") return named;
  if (rest_[first] != '{' && rest_[first] != '[') {
    // JSON Lines can start with a malformed line.
    return named.starts_with("json") || rest_.find("\n{\"", first) < rest_.find('\n', first) + 1 ? "jsonl" : "csv";
  }
  const std::size_t second = letter_from(first + 1);
  if (rest_[first] == '[') return named == "json" || rest_[second] == '{' || rest_[second] == ']' ? "json" : "jsonl";
  while (rest_.find('\n', first) == std::string_view::npos && rest_.size() <= longest_record && read_more({})) {
  }
  const std::size_t end = rest_.find('\n', first);
  if (end == std::string_view::npos) return named == "json" ? "json" : "jsonl";
  // A line that stops short goes on in the next, unless that starts a record.
  const bool goes_on = end < second || std::string_view(",:[{").find(rest_[rest_.find_last_not_of(" \t\r", end - 1)]) !=
                                           std::string_view::npos;
  if (!goes_on) return "jsonl";
  const std::size_t next = letter_from(end);
  return next == rest_.size() || (rest_[next] == '{' && rest_[next - 1] == '\n') ? "jsonl" : "json";
}

void RecordReader::open(const InputOptions& options, const RecordLayout& layout) {
  if (options.path.empty()) {
    rest_ = "{}";
    line_ = 0;
  } else if (text_.emplace(options.path, options.encoding).is_surely_utf8()) {
    encoding_ = Encoding::utf8;
  }
  const std::string format = find_format(options);
  format_ = format == "json" ? make_json_values(layout) : make_json_lines(layout);
  if (format.starts_with("json")) return;
  if (rest_.substr(0, 1024).find('\0') != std::string_view::npos) throw Error("it is not text");

  std::optional<CsvHeader> header =
      find_csv_header(rest_, [this] { return read_more({}); }, layout, format == "tsv" ? '\t' : ',');
  const std::size_t end = header ? header->end : rest_.size();
  line_ += static_cast<std::size_t>(std::ranges::count(std::string_view(rest_).substr(0, end), '\n'));
  rest_.erase(0, end);
  if (!header) return;
  if (header->rows_skipped != 0)
    notes_.push_back("the header is taken to end at line " + std::to_string(line_ - 1) +
                     ", and what is above it is skipped");
  format_ = make_csv(std::move(*header), layout, options.decimal_mark, notes_);
}

// The records point into the chunk's bytes, and what follows the last goes back to `rest_`.
void RecordReader::cut_records(Chunk& chunk) {
  chunk.bytes.swap(rest_);
  std::string_view text = chunk.bytes;
  chunk.records.reserve(usual_records_);
  while (!text.empty()) {
    std::optional<RecordFormat::Cut> cut = skipping_line_ ? cut_line(text, true) : format_->cut(text, ended_);
    if (skipping_line_ && cut) {
      *cut = {cut->size, cut->lines};
      skipping_line_ = cut->lines == 0;
    }
    if (!cut && text.size() <= longest_record) break;
    if (!cut) {
      cut = {text.size(), 0, text};
      skipping_line_ = true;
    }
    if (cut->record.size() > longest_record) *cut = {cut->size, cut->lines, cut->record.substr(0, 200), too_long};
    if (!cut->record.empty()) chunk.records.push_back({cut->record, records_++, line_, cut->problem});
    line_ += cut->lines;
    text.remove_prefix(cut->size);
  }
  text.size() == chunk.bytes.size() ? chunk.bytes.swap(rest_) : static_cast<void>(rest_ = text);
}

// The first record that is not ASCII decides, so the result does not depend on how the bytes arrive. Text in
// Windows-1252 is hardly ever valid UTF-8 by chance, so a record that is counts as that in any case.
void RecordReader::check_encoding(Chunk& chunk) {
  const std::string_view all = std::string_view(chunk.bytes).substr(0, chunk.bytes.size() - rest_.size());
  if (encoding_ == Encoding::ascii_so_far ? is_ascii(all) : is_utf8(all)) return;
  for (InputRecord& record : chunk.records) {
    if (record.problem != nullptr || is_ascii(record.text)) continue;
    const bool valid = is_utf8(record.text);
    if (encoding_ == Encoding::ascii_so_far) {
      encoding_ = valid ? Encoding::utf8 : Encoding::windows_1252;
      if (!valid)
        notes_.push_back("line " + std::to_string(record.line) +
                         " is not UTF-8, so the input is read as Windows-1252; --encoding names another");
    }
    if (valid) continue;
    if (std::optional<std::string> converted =
            encoding_ == Encoding::utf8 ? std::nullopt : from_windows_1252(record.text)) {
      record.text = chunk.texts.emplace_back(std::move(*converted));
    } else {
      record.problem = encoding_ == Encoding::utf8
                           ? "the record is not UTF-8, as the text before it is"
                           : "the record is neither UTF-8 nor Windows-1252; --encoding names another";
    }
  }
}

// As in {"data": [...]}.
void RecordReader::note_wrapper(const InputRecord& first) try {
  const Value record = format_->whole(first.text);
  std::string wrapper;
  for (const auto& [key, value] : record.as_map()) {
    const auto is_its_column = [&name = key](const InputField& field) { return is_same_name(name, field.column); };
    if (layout_.keeps(key) || std::ranges::any_of(layout_.fields, is_its_column)) return;
    if (value.kind() == Value::Kind::list && !value.as_list().empty() && value.as_list()[0].kind() == Value::Kind::map)
      wrapper = key;
  }
  if (!wrapper.empty() && !layout_.fields.empty())
    notes_.push_back("the first record has none of the inputs. If the records are in its list " + shown(wrapper) +
                     ", take them out first: jq -c '.[" + shown(wrapper) + "][]'");
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): that record fails when it is run
}

std::unique_ptr<Chunk> RecordReader::next(const std::stop_token& stop) {
  try {
    for (auto chunk = std::make_unique<Chunk>();; read_more(stop)) {
      cut_records(*chunk);
      if (!chunk->records.empty()) {
        usual_records_ = chunk->records.size() + (chunk->records.size() / 8);
        check_encoding(*chunk);
        if (!std::exchange(started_, true)) note_wrapper(chunk->records[0]);
        return chunk;
      }
      chunk->bytes.clear();
      if (!ended_) continue;
      format_->check_complete();
      return nullptr;
    }
  } catch (const Error& error) {
    throw InputError(name_ + ':' + std::to_string(line_) + ": " + error.what());
  }
}

}  // namespace cellflow::detail
