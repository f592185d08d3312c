#include "runtime/records/record_reader.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <string_view>
#include <utility>

#include "runtime/records/csv_format.hpp"
#include "runtime/records/csv_header.hpp"
#include "runtime/records/record_layout.hpp"
#include "runtime/text/encoding.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* too_long = "the record is longer than 16 MiB";

// The record is filled in where it stays. Copying one that has just been written would stall the processor.
[[gnu::always_inline]] inline void add_record(std::vector<InputRecord>& records, const RecordFormat::Cut& cut,
                                              std::uint64_t line) {
  if (cut.record.empty()) return;
  InputRecord& record = records.emplace_back();
  record.text = {cut.record.data(), cut.record.size()};
  record.line = line;
  record.problem = cut.problem;
}

// Adds the keys of the whole records in `text`. What is malformed is reported when its turn comes.
void add_keys(RecordFormat& format, std::string_view text, bool is_all, Map& keys) {
  while (!text.empty()) {
    std::optional<RecordFormat::Cut> cut;
    try {
      cut = format.cut(text, is_all);
      if (!cut) return;
      text.remove_prefix(cut->size);
      const Value record = cut->record.empty() ? Map() : format.whole(cut->record);
      for (const auto& entry : record.as_map()) keys.set(entry.first, {});
    } catch (const Error&) {
      if (!cut) return;
    }
  }
}

}  // namespace

RecordReader::RecordReader(const std::string& path, const InputOptions& options, const RecordLayout& layout)
    : name_(input_name(path)), layout_(layout), comment_(options.comment) {
  try {
    open(path, options, layout);
  } catch (const Error& error) {
    throw InputError(name_ + ": " + error.what());
  }
}

bool RecordReader::read_more() {
  if (!ended_) ended_ = !text_ || !text_->read(rest_, {});
  return !ended_;
}

// Returns the offset in rest_ of the first byte from `start` on that is not whitespace, and reads more input if needed.
// Returns the size of rest_ if there is no such byte.
std::size_t RecordReader::find_non_space(std::size_t start) {
  while (rest_.find_first_not_of(" \t\r\n", start) == std::string_view::npos && rest_.size() <= longest_record) {
    if (!read_more()) break;
  }
  return std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n", start));
}

// Returns the offset in rest_ of the first line feed from `start` on, or npos. Reads more input if needed.
std::size_t RecordReader::find_line_feed(std::size_t start) {
  while (rest_.find('\n', start) == std::string_view::npos && rest_.size() <= longest_record) {
    if (!read_more()) break;
  }
  return rest_.find('\n', start);
}

// Drops the comments before the first record, so that any number of them may come before the header.
void RecordReader::skip_first_comments() {
  std::size_t start = 0;
  for (;;) {
    const std::size_t end = find_line_feed(start);
    const std::string_view line = std::string_view(rest_).substr(start, end - start);
    if (!line.starts_with(comment_) && !trimmed(line).empty()) break;
    if (end == std::string_view::npos && !ended_) break;
    start += line.size();
    if (end == std::string_view::npos) break;
    ++start;
    ++line_;
    if (start > longest_record / 16) rest_.erase(0, std::exchange(start, 0));
  }
  rest_.erase(0, start);
}

std::string RecordReader::find_format(const std::string& path, const InputOptions& options) {
  std::string named = options.format.empty() ? format_extension(path) : options.format;
  const std::size_t first = find_non_space(0);
  if (first == rest_.size()) return "jsonl";
  if (options.csv.separator || options.csv.quote) {
    if (named.starts_with("json")) throw Error("it is JSON, and --separator and --quote are for CSV");
    return named == "tsv" ? named : "csv";
  }
  if (named == "csv" || named == "tsv" || options.format == "jsonl") return named;
  if (rest_[first] != '{' && rest_[first] != '[') {
    // JSON Lines can start with a malformed line, so look at the start of the second line too.
    return named.starts_with("json") || rest_.find("\n{\"", first) < rest_.find('\n', first) + 1 ? "jsonl" : "csv";
  }
  return find_json_format(named, first);
}

// Tells one JSON value from JSON Lines. The input has a bracket or a brace at `first`.
std::string RecordReader::find_json_format(const std::string& named, std::size_t first) {
  const std::size_t second = find_non_space(first + 1);
  if (rest_[first] == '[') return named == "json" || rest_[second] == '{' || rest_[second] == ']' ? "json" : "jsonl";
  const std::size_t end = find_line_feed(first);
  if (end == std::string_view::npos) return named == "json" ? "json" : "jsonl";
  // If the first line is visibly incomplete, the object continues on the next line, unless that line starts a record.
  const auto ends_in_open_syntax = [&] {
    const char last = rest_[rest_.find_last_not_of(" \t\r", end - 1)];
    return std::string_view(",:[{").find(last) != std::string_view::npos;
  };
  const bool continues = end < second || ends_in_open_syntax();
  if (!continues) return "jsonl";
  const std::size_t next = find_non_space(end);
  return next == rest_.size() || (rest_[next] == '{' && rest_[next - 1] == '\n') ? "jsonl" : "json";
}

void RecordReader::open(const std::string& path, const InputOptions& options, const RecordLayout& layout) {
  if (path.empty()) {
    rest_ = options.lone_record;
    line_ = 0;
  } else {
    text_.emplace(path, options.encoding);
    if (text_->is_surely_utf8()) encoding_ = Encoding::utf8;
    if (!comment_.empty()) skip_first_comments();
  }
  const std::string format = find_format(path, options);
  format_ = format == "json" ? make_json_values(layout) : make_json_lines(layout);
  if (format.starts_with("json")) return;
  if (rest_.substr(0, 1024).find('\0') != std::string_view::npos) throw Error("it is not text");

  const HeaderHints hints{.options = options.csv, .usual_separator = format == "tsv" ? '\t' : ',', .comment = comment_};
  std::optional<CsvHeader> header = find_csv_header(rest_, [this] { return read_more(); }, layout, hints);
  const std::size_t end = header ? header->end : rest_.size();
  line_ += static_cast<std::size_t>(std::ranges::count(std::string_view(rest_).substr(0, end), '\n'));
  rest_.erase(0, end);
  if (!header) return;
  if (header->rows_skipped != 0)
    notes_.push_back("the header is taken to end at line " + std::to_string(line_ - 1) +
                     ", and what is above it is skipped");
  format_ = make_csv(std::move(*header), layout, options.csv, notes_);
}

// Cuts a comment, or else whatever the format finds.
std::optional<RecordFormat::Cut> RecordReader::cut_next(std::string_view text, bool last) const {
  if (comment_.empty() || !text.starts_with(comment_) || !format_->records_start_lines())
    return format_->cut(text, last);
  std::optional<RecordFormat::Cut> line = cut_line(text, last);
  if (line) line->record = {};
  return line;
}

// Cuts records from the front of `text`, for as long as it has whole ones.
void RecordReader::cut_text(std::string_view& text, std::vector<InputRecord>& records, bool last) {
  while (!text.empty()) {
    std::optional<RecordFormat::Cut> cut = skipping_line_ ? cut_line(text, true) : cut_next(text, last);
    if (skipping_line_ && cut) {
      *cut = {.size = cut->size, .lines = cut->lines};
      skipping_line_ = cut->lines == 0;
    }
    if (!cut && text.size() <= longest_record) break;
    if (!cut) {
      cut = RecordFormat::Cut{.size = text.size(), .lines = 0, .record = text};
      skipping_line_ = true;
    }
    if (cut->record.size() > longest_record) {
      cut->record = cut->record.substr(0, 200);
      cut->problem = too_long;
    }
    add_record(records, *cut, line_);
    line_ += cut->lines;
    text.remove_prefix(cut->size);
  }
}

// Moves the text in rest_ to the chunk, and appends its records to `records`. The text after the last whole record goes
// back to rest_.
void RecordReader::cut_rest(Chunk& chunk, std::vector<InputRecord>& records, bool last) {
  std::string& owner = chunk.texts.emplace_back();
  owner.swap(rest_);
  std::string_view text = owner;
  const std::size_t earlier_records = records.size();
  try {
    cut_text(text, records, last);
    if (last) format_->check_complete();
  } catch (const Error& error) {
    fault_ = name_ + ':' + std::to_string(line_) + ": " + error.what();
  }
  check_encoding(chunk, std::span(records).subspan(earlier_records));
  if (text.size() == owner.size()) {
    owner.swap(rest_);  // Nothing was cut, so the text goes back without being copied.
  } else {
    rest_ = text;
  }
  rest_tried_ = rest_.size();
}

// Converts the records that are in Windows-1252, and marks those that cannot be decoded. The first record that is not
// ASCII decides the input's encoding, so the result does not depend on how the input is split into chunks. Text in
// Windows-1252 is hardly ever valid UTF-8 by chance, so a record that is valid UTF-8 is always read as UTF-8.
void RecordReader::check_encoding(Chunk& chunk, std::span<InputRecord> records) {
  for (InputRecord& record : records) {
    if (record.problem != nullptr || is_ascii(record.text)) continue;
    const bool valid = is_utf8(record.text);
    if (encoding_ == Encoding::ascii_so_far) {
      encoding_ = valid ? Encoding::utf8 : Encoding::windows_1252;
      if (!valid)
        notes_.push_back("line " + std::to_string(record.line) +
                         " is not UTF-8, so the input is read as Windows-1252; --encoding names another");
    }
    if (valid) continue;
    if (encoding_ == Encoding::utf8) {
      record.problem = "the record is not UTF-8, as the text before it is";
    } else if (std::optional<std::string> converted = from_windows_1252(record.text)) {
      record.text = chunk.texts.emplace_back(std::move(*converted));
    } else {
      record.problem = "the record is neither UTF-8 nor Windows-1252; --encoding names another";
    }
  }
}

// Adds a note if the first record looks like a wrapper around the real records, as in {"data": [...]}.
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

std::unique_ptr<Chunk> RecordReader::read(const std::stop_token& stop) {
  if (last_chunk_read_) return nullptr;
  auto chunk = std::make_unique<Chunk>();
  ++chunks_read_;
  // The first chunk has no bytes. Its records are those that the constructor has read, which must not wait for more.
  if (chunks_read_ != 1 && text_) {
    try {
      chunk->unread = text_->skip_block();
      if (!chunk->unread) ended_ = !text_->read(chunk->bytes, stop);
    } catch (const Error& error) {
      chunk->read_error = error.what();
      ended_ = true;
    }
    chunk->next_is_ready = text_->is_ready();
  }
  chunk->is_last = ended_ || !text_;
  last_chunk_read_ = chunk->is_last;
  return chunk;
}

void RecordReader::split(Chunk& chunk) const {
  try {
    if (chunk.unread && text_) text_->read_range(*chunk.unread, chunk.bytes);
  } catch (const Error& error) {
    chunk.read_error = error.what();
  }
  chunk.unread.reset();
  const std::size_t first_line_end = chunk.bytes.find('\n');
  if (chunk.is_last || !chunk.read_error.empty() || first_line_end == std::string::npos ||
      !format_->records_start_lines())
    return;

  Chunk::Guess guess{.start = first_line_end + 1};
  std::string_view text = std::string_view(chunk.bytes).substr(guess.start);
  chunk.records.reserve(expected_records_.load(std::memory_order_relaxed));  // Relaxed: it is only a hint.
  chunk.records.emplace_back();
  while (!text.empty()) {
    const std::optional<RecordFormat::Cut> cut = cut_next(text, false);
    if (!cut) break;
    add_record(chunk.records, *cut, guess.lines);
    guess.lines += cut->lines;
    text.remove_prefix(cut->size);
  }
  expected_records_.store(chunk.records.size() + (chunk.records.size() / 8), std::memory_order_relaxed);  // As above.
  guess.end = chunk.bytes.size() - text.size();
  const std::string_view whole_records = std::string_view(chunk.bytes).substr(guess.start, guess.end - guess.start);
  guess.is_ascii = is_ascii(whole_records);
  guess.is_utf8 = guess.is_ascii || is_utf8(whole_records);
  chunk.guess = guess;
}

// `joined` has the records that end on the block's first line, which is usually one.
void RecordReader::accept_guess(Chunk& chunk, const Chunk::Guess& guess, const std::vector<InputRecord>& joined) {
  const std::span<InputRecord> guessed = std::span(chunk.records).subspan(1);
  for (InputRecord& record : guessed) record.line += line_;
  line_ += guess.lines;
  if (!(encoding_ == Encoding::ascii_so_far ? guess.is_ascii : guess.is_utf8)) check_encoding(chunk, guessed);
  if (joined.empty()) {
    chunk.records.erase(chunk.records.begin());
  } else {
    chunk.records[0] = joined.back();
    chunk.records.insert(chunk.records.begin(), joined.begin(), joined.end() - 1);
  }
  rest_.assign(chunk.bytes, guess.end);
  rest_tried_ = rest_.size();
}

// A long record is scanned again only each time that its text has doubled, so that the time stays linear.
bool RecordReader::can_put_off(const Chunk& chunk) const noexcept {
  const std::size_t size = rest_.size() + chunk.bytes.size();
  return chunk.next_is_ready && !chunk.is_last && size < 2 * rest_tried_ && size <= longest_record;
}

void RecordReader::find_records(Chunk& chunk) {
  std::string_view bytes = chunk.bytes;
  std::vector<InputRecord> records;
  const bool puts_off = can_put_off(chunk);
  if (chunk.guess && !puts_off) {
    rest_ += bytes.substr(0, chunk.guess->start);
    bytes.remove_prefix(chunk.guess->start);
    cut_rest(chunk, records, false);
    if (rest_.empty() && !skipping_line_) {
      accept_guess(chunk, *chunk.guess, records);
      return;
    }
  }
  rest_ += bytes;
  if (!puts_off) cut_rest(chunk, records, chunk.is_last);
  chunk.records = std::move(records);
}

std::string RecordReader::join(Chunk& chunk) {
  try {
    if (chunk.is_last && text_) text_->check_unchanged();
  } catch (const Error& error) {
    chunk.read_error = error.what();
  }
  if (chunk.read_error.empty()) {
    find_records(chunk);
  } else {
    cut_rest(chunk, chunk.records, false);
    if (fault_.empty()) fault_ = name_ + ':' + std::to_string(line_) + ": " + chunk.read_error;
  }
  if (!started_ && !chunk.records.empty()) {
    started_ = true;
    note_wrapper(chunk.records[0]);
  }
  return fault_;
}

// JSON that is cut from an array leaves state in its format, so this uses a format of its own.
std::vector<FileColumn> RecordReader::columns() try {
  std::vector<std::string> names = format_->column_names();
  Map keys;
  if (names.empty()) {
    constexpr std::size_t sample_size = std::size_t{1} << 20U;
    while (rest_.size() <= sample_size) {
      if (!read_more()) break;
    }
    const std::unique_ptr<RecordFormat> sampler =
        format_->records_start_lines() ? make_json_lines(layout_) : make_json_values(layout_);
    add_keys(*sampler, std::string_view(rest_).substr(0, sample_size), rest_.size() <= sample_size, keys);
    names = keys_of(keys);
  }
  std::vector<FileColumn> all;
  all.reserve(names.size());
  for (std::string& name : names) all.push_back({.name = std::move(name)});
  return all;
} catch (const Error& error) {
  throw InputError(name_ + ": " + error.what());
}

}  // namespace cellflow::detail
