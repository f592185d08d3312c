// The blocks of a BatchOutput.
#include <algorithm>
#include <cstdint>
#include <exception>
#include <utility>
#include <vector>

#include "runtime/batch/batch_output.hpp"
#include "runtime/graph/tile_data.hpp"
#include "state/encoding/short_text.hpp"

namespace cellflow::detail {

// Whether a row fits a column of Parquet depends on all the rows before it. So a block for such a file also keeps what
// it was given. If its rows turn out not to fit, it goes through them again in their turn, one record at a time.
class BatchOutput::Block final : public ResultBlock {
 public:
  Block(BatchOutput& owner, std::span<const InputRecord> records, std::shared_ptr<const Chunk> chunk_to_keep)
      : owner_(owner), records_(records), chunk_(std::move(chunk_to_keep)), pieces_(owner.empty_pieces()) {}

  void add(const Datum& result) override { add_results(Column(&result), 1, /*saves_new_results=*/true); }

  void add_from_tile(Column results, std::size_t count) override {
    add_results(results, count, owner_.saved_ != nullptr && owner_.saved_->wants_cheap_results());
  }

  void add_failure(const Failure& failure) override {
    if (chunk_) {
      given_.push_back({.kind = Given::Kind::failure});
      given_failures_.push_back(failure);
    }
    if (owner_.saved_ != nullptr) owner_.saved_->add_result(pieces_.saved, records_[done_], std::nullopt);
    if (failure.kind() != Failure::Kind::paused) {
      reject_next(failure);
      return;
    }
    ++done_;
    ++counts_.paused;
  }

  std::size_t bytes() const noexcept override {
    std::size_t size = (2 * sizeof(Block)) + pieces_.rejects.capacity() + pieces_.saved.capacity() + note_bytes_;
    for (const Piece& piece : pieces_.destinations)
      size += piece.rows.capacity() + (piece.groups ? piece.groups->bytes() : 0);
    if (chunk_)
      size += given_texts_.capacity() + (given_.capacity() * sizeof(Given)) +
              (chunk_->size_in_memory() * done_ / chunk_->records.size());
    return size;
  }

  void write(const std::stop_token& stop) override {
    if (chunk_ && !(fits_itself_ && fit_types(pieces_))) {
      without_misfits()->write(stop);
      return;
    }
    if (totals_error_) std::rethrow_exception(totals_error_);
    std::uint64_t failed = owner_.counts().failed;
    for (const FailureNote& failure : failures_) {
      ++failed;
      owner_.report_failure(failed, failure.line);
      if (failed != owner_.options_.max_failures) continue;
      for (std::size_t i = 0; i < failure.row_sizes.size(); ++i)
        pieces_.destinations[i].rows.resize(failure.row_sizes[i]);
      pieces_.rejects.resize(failure.rejects_size);
      pieces_.saved.resize(failure.saved_size);
      owner_.take(pieces_, failure.counts, stop);
      owner_.stop_at_failure(stop);
    }
    owner_.take(pieces_, counts_, stop);
  }

 private:
  // How the block stood after a failed record, in case the batch must stop there.
  struct FailureNote {
    std::string line;  // what to report; empty if earlier failures make that unnecessary
    BatchCounts counts;
    std::vector<std::size_t> row_sizes;  // of each destination; empty if the batch never stops
    std::size_t rejects_size;
    std::size_t saved_size;
  };

  // What the block was given for one record.
  struct Given {
    enum class Kind : std::uint8_t { result, dropped, failure };

    Kind kind;
    bool is_saved = false;
    std::uint32_t size = 0;  // of the result in given_texts_
  };

  void add_results(Column results, std::size_t count, bool saves_new_results) {
    for (std::size_t i = 0; i < pieces_.destinations.size(); ++i) {
      if (owner_.groups_[i]) {
        add_to_groups(i, results, count);
      } else {
        add_rows(i, results, count);
      }
    }
    std::size_t dropped = 0;
    for (std::size_t i = 0; i < count; ++i) dropped += results[i].kind == Datum::Kind::null ? 1U : 0U;
    counts_.dropped += dropped;
    counts_.succeeded += count - dropped;
    for (std::size_t i = 0; i < count && owner_.saved_ != nullptr; ++i) {
      counts_.resumed += records_[done_ + i].saved ? 1U : 0U;
      save_result(records_[done_ + i], results[i], saves_new_results);
    }
    if (chunk_) keep_given(results, count, saves_new_results);
    done_ += count;
  }

  void add_rows(std::size_t destination, Column results, std::size_t count) {
    Piece& piece = pieces_.destinations[destination];
    std::size_t most = 0;
    for (std::size_t i = 0; i < count; ++i)
      most += results[i].kind == Datum::Kind::text ? part_of(results[i], destination).size() : 0;
    const std::size_t start = piece.rows.size();
    piece.rows.resize(start + most);
    char* out = piece.rows.data() + start;
    const bool numbers_rows = owner_.maker_.writer(destination).leaves_kept_columns();
    for (std::size_t i = 0; i < count; ++i) {
      if (results[i].kind != Datum::Kind::text) continue;
      std::string_view rows = part_of(results[i], destination);
      while (!piece.types && rows.ends_with(RowWriter::guard_mark)) {
        rows.remove_suffix(1);
        ++counts_.guarded_cells;
      }
      out = put_text_at(out, rows);
      if (numbers_rows) RowWriter::number_rows({out - rows.size(), rows.size()}, records_[done_ + i].index);
    }
    piece.rows.resize(static_cast<std::size_t>(out - piece.rows.data()));
    try {
      if (piece.types && chunk_ && fits_itself_) piece.types->add(std::string_view(piece.rows).substr(start));
    } catch (const Error&) {
      fits_itself_ = false;
    }
  }

  // A block that may be gone through again has groups of its own, so that its rows do not count yet.
  void add_to_groups(std::size_t destination, Column results, std::size_t count) {
    if (totals_error_) return;
    SharedGroups& shared = *owner_.groups_[destination];
    std::unique_ptr<Groups>& held = pieces_.destinations[destination].groups;
    if (chunk_ && !held) held = std::make_unique<Groups>(owner_.maker_.rows(destination));
    Groups& groups = held ? *held : shared.own_part();
    try {
      for (std::size_t i = 0; i < count; ++i) {
        if (results[i].kind == Datum::Kind::text)
          groups.add(part_of(results[i], destination), records_[done_ + i].index);
      }
      if (!held) held = shared.take_own_part_if_large();
    } catch (const Error&) {
      totals_error_ = std::current_exception();
    }
  }

  std::string_view part_of(const Datum& result, std::size_t destination) const noexcept {
    return owner_.maker_.part(result.text(), destination);
  }

  void save_result(const InputRecord& record, const Datum& result, bool saves_new_results) {
    if (record.saved) {
      if (owner_.saved_->needs_saving_again(record)) owner_.saved_->add_result(pieces_.saved, record, record.saved);
    } else if (saves_new_results) {
      const bool is_dropped = result.kind == Datum::Kind::null;
      owner_.saved_->add_result(pieces_.saved, record,
                                is_dropped ? "" : owner_.maker_.saved_text(result.text(), scratch_));
    }
  }

  void keep_given(Column results, std::size_t count, bool saves_new_results) {
    for (std::size_t i = 0; i < count; ++i) {
      const bool is_dropped = results[i].kind == Datum::Kind::null;
      given_.push_back({is_dropped ? Given::Kind::dropped : Given::Kind::result, saves_new_results, results[i].size});
      if (!is_dropped) given_texts_ += results[i].text();
    }
  }

  void reject_next(const Failure& failure) {
    const InputRecord& record = records_[done_];
    ++done_;
    ++counts_.failed;
    if (owner_.rejects_) add_reject(record, failure);
    FailureNote note{.line = {},
                     .counts = counts_,
                     .row_sizes = {},
                     .rejects_size = pieces_.rejects.size(),
                     .saved_size = pieces_.saved.size()};
    if (counts_.failed <= failures_reported)
      note.line =
          (record.line == 0 ? "" : record.source->name + ':' + std::to_string(record.line) + ": ") + failure.what();
    for (std::size_t i = 0; i < pieces_.destinations.size() && owner_.options_.max_failures != 0; ++i)
      note.row_sizes.push_back(pieces_.destinations[i].rows.size());
    note_bytes_ += (2 * sizeof note) + note.line.size();
    failures_.push_back(std::move(note));
  }

  void add_reject(const InputRecord& record, const Failure& failure) {
    Value whole = record.text;
    try {
      if (record.problem == nullptr) whole = record.source->format().whole(record.text);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a malformed record is given as its text
    }
    JsonWriter(pieces_.rejects)
        .value(Map{{"line", record.line == 0 ? Value() : Value(record.line)},
                   {"node", failure.node()},
                   {"context", failure.context().to_string()},
                   {"error", failure.message()},
                   {"record", std::move(whole)},
                   {"file", record.line == 0 ? Value() : Value(record.source->name)}});
    pieces_.rejects += '\n';
  }

  // Widens the types of the files by `widen`, but only if that succeeds for all of them. Throws Error.
  template <class Widen>
  void widen_types(Widen widen) {
    std::vector<std::pair<RowTypes*, RowTypes>> widened;
    for (std::size_t i = 0; i < owner_.files_.size(); ++i) {
      if (!owner_.first_types_[i]) continue;
      widened.emplace_back(&owner_.files_[i].types(), owner_.files_[i].types());
      widen(i, widened.back().second);
    }
    for (auto& [place, types] : widened) *place = std::move(types);
  }

  bool fit_types(const Pieces& pieces) {
    try {
      widen_types([&](std::size_t destination, RowTypes& types) {
        if (const std::optional<RowTypes>& own = pieces.destinations[destination].types) types.merge(*own);
      });
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // A result that does not fit is saved all the same, since it may fit another file.
  void add_if_it_fits(const Datum& result, bool is_saved) {
    try {
      widen_types([&](std::size_t destination, RowTypes& types) { types.add(part_of(result, destination)); });
    } catch (const Error& error) {
      const InputRecord& record = records_[done_];
      if (owner_.saved_ != nullptr) save_result(record, result, is_saved);
      reject_next(Failure(owner_.workflow_, Context{record.index}, error.what()));
      return;
    }
    add_results(Column(&result), 1, is_saved);
  }

  std::unique_ptr<Block> without_misfits() const {
    auto block = std::make_unique<Block>(owner_, records_, nullptr);
    std::string_view texts = given_texts_;
    auto failure = given_failures_.begin();
    for (const Given& given : given_) {
      if (given.kind == Given::Kind::failure) {
        block->add_failure(*failure);
        ++failure;
      } else if (given.kind == Given::Kind::dropped) {
        const Datum dropped;
        block->add_results(Column(&dropped), 1, given.is_saved);
      } else {
        block->add_if_it_fits(Datum::of_text(texts.substr(0, given.size)), given.is_saved);
        texts.remove_prefix(given.size);
      }
    }
    return block;
  }

  BatchOutput& owner_;
  const std::span<const InputRecord> records_;
  std::size_t done_ = 0;                      // how many of the records have a result
  const std::shared_ptr<const Chunk> chunk_;  // null unless the block may have to be gone through again
  Pieces pieces_;
  BatchCounts counts_;
  std::vector<FailureNote> failures_;
  std::size_t note_bytes_ = 0;
  std::exception_ptr totals_error_;
  std::string scratch_;

  bool fits_itself_ = true;
  std::vector<Given> given_;
  std::string given_texts_;
  std::vector<Failure> given_failures_;
};

std::unique_ptr<ResultBlock> BatchOutput::start_block(const std::shared_ptr<const Chunk>& chunk, std::size_t first) {
  return std::make_unique<Block>(*this, std::span(chunk->records).subspan(first), checks_types_ ? chunk : nullptr);
}

}  // namespace cellflow::detail
