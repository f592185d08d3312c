#include "runtime/records/input_chain.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <filesystem>
#include <numeric>
#include <span>
#include <system_error>

#include "runtime/records/parquet_reader.hpp"
#include "runtime/records/record_reader.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool can_be_read_twice(const std::string& path) {
  std::error_code ignored;
  return path != "-" && !std::filesystem::is_other(path, ignored);
}

std::vector<double> shares_of(const std::vector<std::string>& paths) {
  if (paths.size() == 1) return {1};
  std::vector<double> shares;
  for (const std::string& path : paths) {
    std::error_code failure;
    shares.push_back(static_cast<double>(std::filesystem::file_size(path, failure)));
    if (failure) return {};
  }
  const double total = std::accumulate(shares.begin(), shares.end(), 1.0);
  for (double& share : shares) share /= total;
  return shares;
}

}  // namespace

InputChain::InputChain(std::vector<std::string> paths, InputOptions options, RecordLayout layout, bool needs_columns)
    : paths_(paths.empty() ? std::vector<std::string>{""} : std::move(paths)),
      options_(std::move(options)),
      layout_(std::move(layout)),
      formats_(layout_),
      shares_(shares_of(paths_)) {
  begin_file(0);
  const bool checks_keys = !layout_.needed_keys.empty() && !paths_[0].empty() && can_be_read_twice(paths_[0]);
  const std::vector<FileColumn> first = needs_columns || checks_keys ? reader_->columns() : std::vector<FileColumn>();
  if (needs_columns) add_columns(first, paths_[0]);
  add_notes(*reader_, sources_[0].name);
  if (checks_keys) note_absent_keys(names_of(first));
  for (const std::string& path : std::span(paths_).subspan(1)) {
    if (!can_be_read_twice(path)) continue;
    const std::shared_ptr<ChunkReader> trial = open(path);
    if (needs_columns) add_columns(trial->columns(), path);
  }
  // A file of another format could give any column a value of any type.
  if (!has_other_format_ && std::ranges::all_of(paths_, can_be_read_twice)) return;
  for (KnownColumn& column : columns_) column.parquet_type.clear();
}

// A header must have the columns that `keep` lists. JSON has none, and a key that it lacks is kept as null.
void InputChain::note_absent_keys(const std::vector<std::string>& names) {
  for (const std::string& key : layout_.needed_keys) {
    if (names.empty() || std::ranges::count(names, key) != 0) continue;
    add_note(sources_[0].name,
             "none of its first records has the key " + in_quotes(key) + " to keep" + advice(key, names));
  }
}

std::shared_ptr<ChunkReader> InputChain::open(const std::string& path) {
  if (!is_parquet(path, options_)) {
    has_other_format_ = true;
    return std::make_shared<RecordReader>(path, options_, layout_);
  }
  try {
    if (!parquet_) parquet_ = std::make_shared<ParquetHelper>();
    return open_parquet(path, parquet_, options_.threads, layout_);
  } catch (const Error& error) {
    throw InputError(input_name(path) + ": " + error.what());
  }
}

void InputChain::begin_file(std::size_t position) {
  reader_ = open(paths_[position]);
  sources_.push_back({.name = input_name(paths_[position]), .known = &formats_.with(reader_->format_description())});
  note_progress();
}

void InputChain::add_columns(const std::vector<FileColumn>& found, const std::string& path) {
  columns_in_files_ += found.size();
  for (const FileColumn& column : found) {
    const auto [place, is_new] = column_positions_.emplace(column.name, columns_.size());
    if (is_new)
      columns_.push_back({column, column.parquet_type.empty() ? "" : std::filesystem::canonical(path).string()});
    const auto& [first_name, first_path] =
        first_spellings_.try_emplace(folded_name(column.name), column.name, path).first->second;
    if (is_new && first_path != path)
      add_note(input_name(path), "its column " + in_quotes(column.name) + " is kept apart from " +
                                     in_quotes(first_name) + " of " + input_name(first_path));
    std::string& type = columns_[place->second].parquet_type;
    if (type != column.parquet_type) type.clear();
  }
}

bool InputChain::leave_kept_columns() {
  const auto has_one_type = [](const KnownColumn& column) { return !column.parquet_type.empty(); };
  if (columns_.empty() || columns_in_files_ != columns_.size() * paths_.size() ||
      !std::ranges::all_of(columns_, has_one_type))
    return false;
  for (const std::string& path : paths_)
    kept_files_.push_back({std::filesystem::canonical(path), version_of_file(path)});
  layout_.whole_record = false;
  sources_.clear();
  begin_file(0);
  reader_->take_notes();  // They have been given already.
  return true;
}

// What holds for many files is said only of the first.
void InputChain::add_note(const std::string& name, const std::string& note) {
  constexpr std::size_t most_notes = 100;
  if (given_notes_.size() < most_notes && given_notes_.insert(note).second) notes_.push_back(name + ": note: " + note);
}

void InputChain::add_notes(ChunkReader& reader, const std::string& name) {
  for (const std::string& note : reader.take_notes()) add_note(name, note);
}

void InputChain::note_progress() noexcept {
  const std::optional<double> fraction = reader_->progress();
  if (shares_.empty() || !fraction) return;
  // Relaxed: the number is only displayed, and publishes no other data.
  progress_.store(share_done_ + (*fraction * shares_[sources_.size() - 1]), std::memory_order_relaxed);
}

std::unique_ptr<Chunk> InputChain::read(const std::stop_token& stop) {
  while (reader_) {
    if (std::unique_ptr<Chunk> chunk = reader_->read(stop)) {
      chunk->reader = reader_;
      chunk->source = &sources_.back();
      note_progress();
      if (!chunk->read_error.empty()) reader_.reset();  // No later file is opened.
      return chunk;
    }
    reader_.reset();
    if (sources_.size() == paths_.size() || stop.stop_requested()) break;
    if (!shares_.empty()) share_done_ += shares_[sources_.size() - 1];
    try {
      begin_file(sources_.size());
    } catch (const InputError& error) {
      return std::make_unique<Chunk>(Chunk{.read_error = error.what()});
    }
  }
  return nullptr;
}

void InputChain::split(Chunk& chunk) {
  if (chunk.reader) chunk.reader->split(chunk);
}

void InputChain::check_for_fault() const {
  if (has_fault()) throw InputError(fault_);
}

void InputChain::join(Chunk& chunk) {
  check_for_fault();
  const std::shared_ptr<ChunkReader> reader = std::move(chunk.reader);
  if (!reader) {
    fault_ = chunk.read_error;
    return;
  }
  fault_ = reader->join(chunk);
  add_notes(*reader, chunk.source->name);
  for (InputRecord& record : chunk.records) {
    record.source = chunk.source;
    record.index = records_;
    ++records_;
  }
}

std::vector<std::string> InputChain::last_notes() const {
  std::vector<std::string> notes = formats_.last_notes();
  for (std::string& note : notes) note.insert(0, (paths_.size() == 1 ? input_name(paths_[0]) + ": " : "") + "note: ");
  return notes;
}

}  // namespace cellflow::detail
