#include "runtime/records/parquet_reader.hpp"

#include <fcntl.h>

#include <array>
#include <cellflow/error.hpp>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <set>
#include <system_error>
#include <utility>

#include "runtime/records/compression.hpp"
#include "runtime/records/unpacking.hpp"

namespace cellflow::detail {
namespace {

bool is_named_file(const std::string& path) {
  std::error_code ignored;
  return path != "-" && std::filesystem::is_regular_file(path, ignored);
}

class ParquetReader final : public ChunkReader {
 public:
  ParquetReader(std::string path, std::shared_ptr<ParquetHelper> helper, std::size_t threads,
                const RecordLayout& layout)
      : path_(std::move(path)), helper_(std::move(helper)), threads_(threads) {
    const Descriptor readable(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "cannot open it");
    if (!is_named_file(path_)) throw Error("Parquet is read only from a whole file that is named, and not from a pipe");
    full_path_ = std::filesystem::canonical(path_);  // A path such as /dev/fd/3 means nothing to the helper.
    helper_->ask({"describe", full_path_});
    std::string answer;
    for (std::string piece; helper_->receive(piece, {});) answer += piece;
    PackedReader reader(answer);
    version_ = take_value(reader);
    rows_ = take_value(reader).as<std::uint64_t>();
    const auto names = take_value(reader).as<std::vector<std::string>>();
    choose_columns(names, take_value(reader).as_list(), layout);
  }

  std::vector<FileColumn> columns() override {
    std::vector<FileColumn> all;
    for (const auto& [name, type] : types_) all.push_back({.name = name, .parquet_type = type.as<std::string>()});
    return all;
  }

  Value format_description() const override { return types_; }

  std::unique_ptr<Chunk> read(const std::stop_token& stop) override {
    if (has_ended_) return nullptr;
    auto chunk = std::make_unique<Chunk>();
    try {
      if (!std::exchange(has_asked_, true)) helper_->ask({"read", full_path_, version_, threads_, positions_});
      has_ended_ = !helper_->receive(chunk->bytes, stop);
      if (!has_ended_) rows_read_ += PackedReader(chunk->bytes).raw<std::uint32_t>();
    } catch (const Error& error) {
      chunk->bytes.clear();
      chunk->read_error = error.what();
      has_ended_ = true;
    }
    return chunk;
  }

  // A piece of the answer is the number of its rows, and then those rows.
  void split(Chunk& chunk) const override {
    if (chunk.bytes.empty()) return;
    PackedReader reader(chunk.bytes);
    chunk.records.reserve(reader.raw<std::uint32_t>());
    while (!reader.rest().empty()) chunk.records.emplace_back().text = reader.row();
  }

  std::string join(Chunk& chunk) override {
    for (InputRecord& record : chunk.records) {
      ++rows_joined_;
      record.line = rows_joined_;
    }
    return chunk.read_error.empty() ? "" : path_ + ':' + std::to_string(rows_joined_ + 1) + ": " + chunk.read_error;
  }

  std::optional<double> progress() const noexcept override {
    return rows_ == 0 ? 1 : static_cast<double>(rows_read_) / static_cast<double>(rows_);
  }

  std::vector<std::string> take_notes() noexcept override { return std::exchange(notes_, {}); }

 private:
  void choose_columns(const std::vector<std::string>& names, const List& types, const RecordLayout& layout) {
    std::set<std::size_t> wanted;
    for (const std::size_t column : layout.match_columns(names, "", notes_)) wanted.insert(column);
    for (const std::size_t column : layout.kept_columns(names)) wanted.insert(column);
    wanted.erase(std::string_view::npos);
    for (const std::size_t column : wanted) {
      positions_.emplace_back(column);
      types_.set(names[column], types[column]);
    }
  }

  const std::string path_;
  const std::shared_ptr<ParquetHelper> helper_;
  const std::size_t threads_;
  std::string full_path_;
  Value version_;  // lets the helper see that the file has changed since it was described
  std::uint64_t rows_ = 0;
  List positions_;  // of the columns that are read
  Map types_;       // by their names
  std::vector<std::string> notes_;

  bool has_asked_ = false;
  bool has_ended_ = false;
  std::uint64_t rows_read_ = 0;
  std::uint64_t rows_joined_ = 0;
};

}  // namespace

bool is_parquet(const std::string& path, const InputOptions& options) {
  if (!options.format.empty()) return options.format == "parquet";
  if (!is_named_file(path)) return false;
  std::array<char, 5> start{};
  if (std::ifstream(path, std::ios::binary).read(start.data(), start.size()).gcount() == 0)
    return format_extension(path) == "parquet";
  // A header of CSV could start with these letters too, but no control character would follow them.
  return std::string_view(start.data(), 4) == "PAR1" && (start[4] == '\x15' || format_extension(path) == "parquet");
}

std::shared_ptr<ChunkReader> open_parquet(const std::string& path, std::shared_ptr<ParquetHelper> helper,
                                          std::size_t threads, const RecordLayout& layout) {
  return std::make_shared<ParquetReader>(path, std::move(helper), threads, layout);
}

}  // namespace cellflow::detail
