#include "runtime/batch/batch_output.hpp"

#include <algorithm>
#include <utility>

#include "runtime/totals/total_rows.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

std::vector<std::string> columns_of_totals(const CompiledRows& rows) {
  std::vector<std::string> names;
  names.reserve(rows.totals->key_count + rows.total_terms.size());
  for (std::size_t i = 0; i < rows.totals->key_count; ++i) names.push_back(rows.outputs[i].first);
  for (const auto& total : rows.total_terms) names.push_back(total.first);
  return names;
}

// A column that is kept from Parquet keeps its type.
std::vector<ColumnType> first_column_types(const CompiledRows& rows, const RowWriter& writer, const InputChain& input) {
  const std::vector<std::string> names = writer.columns();
  const std::size_t kept = rows.totals != nullptr ? 0 : names.size() - rows.outputs.size() + rows.spec->kept.size();
  std::vector<ColumnType> types;
  if (writer.leaves_kept_columns()) {
    types.push_back(ColumnType::row_numbers(input.kept_files(), std::span(names).first(kept)));
    for (const std::string& name : std::span(names).subspan(kept)) types.emplace_back(name);
    return types;
  }
  for (const std::string& name : names) {
    const auto source = std::ranges::find(input.columns(), name, &FileColumn::name);
    const bool is_copied = types.size() < kept && source != input.columns().end() && !source->parquet_type.empty();
    types.push_back(is_copied ? ColumnType::copied(name, source->file) : ColumnType(name));
  }
  return types;
}

}  // namespace

BatchOutput::BatchOutput(std::string workflow, const BatchOptions& options, const ResultMaker& maker,
                         const InputChain& input, SavedBatch* saved, const BatchReport& report)
    : workflow_(std::move(workflow)), options_(options), maker_(maker), saved_(saved), report_(report) {
  for (std::size_t i = 0; i < options.destinations.size(); ++i) open_destination(i, input);
  if (!options.rejects.empty())
    rejects_.emplace(options.rejects, OutputFormat::jsonl, "", std::vector<ColumnType>(), 1,
                     observer_of(files_.size()));
}

RowFile::Observer BatchOutput::observer_of(std::size_t file) const {
  if (!options_.observer) return {};
  return [this, file](std::string_view text) { options_.observer(file, text); };
}

void BatchOutput::open_destination(std::size_t position, const InputChain& input) {
  const Destination& destination = options_.destinations[position];
  const CompiledRows& rows = maker_.rows(position);
  const bool has_totals = rows.totals != nullptr;
  const RowWriter writer =
      has_totals ? RowWriter(destination.format, options_.raw_csv, columns_of_totals(rows)) : maker_.writer(position);
  RowFile& file = files_.emplace_back(destination.path, destination.format, writer.header(),
                                      first_column_types(rows, writer, input), options_.threads, observer_of(position));
  groups_.push_back(has_totals ? std::make_unique<SharedGroups>(rows) : nullptr);
  first_types_.push_back(file.is_parquet() && !has_totals ? std::optional(file.types()) : std::nullopt);
  checks_types_ = checks_types_ || first_types_.back().has_value();
}

BatchOutput::Pieces BatchOutput::empty_pieces() const {
  Pieces pieces{.destinations = std::vector<Piece>(files_.size())};
  for (std::size_t i = 0; i < files_.size(); ++i) pieces.destinations[i].types = first_types_[i];
  return pieces;
}

void BatchOutput::report_failure(std::uint64_t number, const std::string& line) const {
  if (number <= failures_reported) report_(line);
  if (number != failures_reported + 1) return;
  report_("more records have failed; " +
          (rejects_ && !options_.observer ? "all are in " + options_.rejects : "--rejects FILE lists them all"));
}

void BatchOutput::take(Pieces& pieces, const BatchCounts& counts, const std::stop_token& stop) {
  {
    const std::lock_guard lock(counts_mutex_);
    counts_ = counts_ + counts;
  }
  constexpr std::size_t least_saved_at_once = std::size_t{16} * 1024;
  if (gathered_saved_.empty()) gathered_saved_.swap(pieces.saved);
  gathered_saved_ += pieces.saved;
  if (gathered_saved_.size() >= least_saved_at_once) saved_->save_results(std::exchange(gathered_saved_, {}));
  if (rejects_) rejects_->add(pieces.rejects, stop);
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (pieces.destinations[i].groups) groups_[i]->merge(*pieces.destinations[i].groups);
    files_[i].add(pieces.destinations[i].rows, stop);
  }
}

void BatchOutput::flush(const std::stop_token& stop) {
  if (!gathered_saved_.empty()) saved_->save_results(std::exchange(gathered_saved_, {}));
  if (rejects_) rejects_->flush(stop);
  for (RowFile& file : files_) file.flush(stop);
}

void BatchOutput::stop_at_failure(const std::stop_token& stop) {
  flush(stop);
  if (rejects_) rejects_->commit();
  throw RecordsFailed("stopped at failure " + std::to_string(options_.max_failures) + ", as --max-failures asks");
}

void BatchOutput::write_totals(std::size_t destination) {
  const CompiledRows& rows = maker_.rows(destination);
  const RowWriter writer(options_.destinations[destination].format, options_.raw_csv, columns_of_totals(rows));
  RowFile& file = files_[destination];
  OutputText text;
  BatchCounts counts;
  for_each_total_row(rows, groups_[destination]->finish(), [&](const List& values) {
    text.reset();
    try {
      writer.write(text, values);
      if (file.is_parquet()) file.types().add(text.text());
    } catch (const Error& error) {
      throw Error("the result " + in_quotes(rows.result) + ", in the row " + short_json(values) + ": " + error.what());
    }
    counts.guarded_cells += text.take_guarded_cells();
    std::string row(text.text());
    file.add(row, {});
  });
  const std::lock_guard lock(counts_mutex_);
  counts_ = counts_ + counts;
}

void BatchOutput::finish(bool is_cut_short) {
  flush({});
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (groups_[i]) write_totals(i);
    files_[i].complete();
  }
  if (rejects_) rejects_->complete();
  if (saved_ != nullptr) saved_->finish(/*has_seen_all=*/!is_cut_short);
  if (rejects_) rejects_->commit();
  for (RowFile& file : files_) file.commit();
}

BatchCounts BatchOutput::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

}  // namespace cellflow::detail
