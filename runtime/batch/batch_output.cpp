#include "runtime/batch/batch_output.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "runtime/graph/short_text.hpp"
#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {
namespace {

constexpr std::uint64_t failures_reported = 5;

// Below this size, copying a block costs less than a system call.
constexpr std::size_t least_written_at_once = std::size_t{16} * 1024;

bool has_extension(const std::string& path, std::string_view extension) {
  std::string name = path;
  std::ranges::transform(name, name.begin(), lower_case);
  return name.ends_with(extension);
}

OutputFormat output_format_of(const BatchOptions& options) {
  if (options.output_format) return *options.output_format;
  if (has_extension(options.output, ".csv")) return OutputFormat::csv;
  if (has_extension(options.output, ".tsv")) return OutputFormat::tsv;
  return has_extension(options.output, ".json") ? OutputFormat::json : OutputFormat::jsonl;
}

void check_name(const std::string& name, bool has_format) {
  for (const char* ending : {".gz", ".zip", ".zst", ".xz", ".bz2", ".lz4", ".7z"}) {
    if (has_extension(name, ending))
      throw Error(name + " would not be compressed; write to standard output, and pipe that through gzip or the like");
  }
  for (const char* ending : {".xlsx", ".xls", ".ods", ".parquet"}) {
    if (!has_format && has_extension(name, ending))
      throw Error(name + " would hold JSON Lines; name a .jsonl, .json, .csv or .tsv file");
  }
}

}  // namespace

void check_output_names(const BatchOptions& options) {
  check_name(options.output, options.output_format.has_value());
  check_name(options.rejects, /*has_format=*/false);
}

ResultFormat result_format_for(const BatchOptions& options) {
  ResultFormat format{.is_saved = options.saves};
  if (output_format_of(options) == OutputFormat::csv) format.csv = CsvStyle{',', options.raw_csv};
  if (output_format_of(options) == OutputFormat::tsv) format.csv = CsvStyle{'\t', options.raw_csv};
  return format;
}

class BatchOutput::Block final : public ResultBlock {
 public:
  Block(BatchOutput& owner, std::span<const InputRecord> records) noexcept : owner_(owner), records_(records) {}

  void add(const Datum& result) override { add_results(Column(&result), 1, /*saves_new_results=*/true); }

  void add_from_tile(Column results, std::size_t count) override {
    add_results(results, count, owner_.saved_ != nullptr && owner_.saved_->wants_cheap_results());
  }

  void add_failure(const Failure& failure) override {
    const InputRecord& record = records_.front();
    records_ = records_.subspan(1);
    ++counts_.failed;
    if (owner_.saved_ != nullptr) owner_.saved_->add_result(texts_.saved, record, std::nullopt);
    if (owner_.rejects_) add_reject(record, failure);
    std::string line;
    if (counts_.failed <= failures_reported)
      line = (record.line == 0 ? "" : owner_.input_.name() + ':' + std::to_string(record.line) + ": ") + failure.what();
    line_bytes_ += line.size();
    failures_.push_back({.line = std::move(line),
                         .counts = counts_,
                         .output_size = texts_.output.size(),
                         .rejects_size = texts_.rejects.size(),
                         .saved_size = texts_.saved.size()});
  }

  std::size_t bytes() const noexcept override {
    return (2 * sizeof(Block)) + texts_.output.capacity() + texts_.rejects.capacity() + texts_.saved.capacity() +
           (failures_.capacity() * sizeof(FailureNote)) + line_bytes_;
  }

  void write(const std::stop_token& stop) override {
    std::uint64_t failed = owner_.counts().failed;
    for (const FailureNote& failure : failures_) {
      ++failed;
      owner_.report_failure(failed, failure.line);
      if (failed != owner_.options_.max_failures) continue;
      texts_.output.resize(failure.output_size);
      texts_.rejects.resize(failure.rejects_size);
      texts_.saved.resize(failure.saved_size);
      owner_.take(texts_, failure.counts, stop);
      owner_.stop_at_failure(stop);
    }
    owner_.take(texts_, counts_, stop);
  }

 private:
  // How the block stood after a failed record, in case the batch must stop there.
  struct FailureNote {
    std::string line;  // what to report; empty if earlier failures make that unnecessary
    BatchCounts counts;
    std::size_t output_size;
    std::size_t rejects_size;
    std::size_t saved_size;
  };

  void add_results(Column results, std::size_t count, bool saves_new_results) {
    std::size_t size = 0;
    for (std::size_t i = 0; i < count; ++i) size += results[i].size + std::size_t{2};
    const std::size_t start = texts_.output.size();
    texts_.output.resize(start + size);
    char* out = texts_.output.data() + start;
    for (std::size_t i = 0; i < count; ++i) {
      if (results[i].kind == Datum::Kind::text) out = put_output(out, results[i].text());
    }
    texts_.output.resize(static_cast<std::size_t>(out - texts_.output.data()));
    count_results(results, count);
    if (owner_.saved_ != nullptr) save_results(results, count, saves_new_results);
    records_ = records_.subspan(count);
  }

  char* put_output(char* out, std::string_view result) noexcept {
    std::string_view output = owner_.format_.parts_of(result).output;
    while (output.ends_with(ResultFormat::guard_mark)) {
      output.remove_suffix(1);
      ++counts_.guarded_cells;
    }
    if (owner_.as_array_) return put_text_at(put_text_at(out, ",\n"), output);
    return put_text_at(put_text_at(out, output), "\n");
  }

  void count_results(Column results, std::size_t count) noexcept {
    std::size_t dropped = 0;
    for (std::size_t i = 0; i < count; ++i) dropped += results[i].kind == Datum::Kind::null ? 1U : 0U;
    counts_.dropped += dropped;
    counts_.succeeded += count - dropped;
  }

  void save_results(Column results, std::size_t count, bool saves_new_results) {
    for (std::size_t i = 0; i < count; ++i) {
      const InputRecord& record = records_[i];
      if (record.saved) {
        ++counts_.resumed;
        if (owner_.saved_->needs_saving_again(record)) owner_.saved_->add_result(texts_.saved, record, record.saved);
        continue;
      }
      if (!saves_new_results) continue;
      const std::string_view json =
          results[i].kind == Datum::Kind::null ? "" : owner_.format_.parts_of(results[i].text()).json;
      owner_.saved_->add_result(texts_.saved, record, json);
    }
  }

  void add_reject(const InputRecord& record, const Failure& failure) {
    Value whole = record.text;
    try {
      if (record.problem == nullptr) whole = owner_.input_.format().whole(record.text);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a malformed record is given as its text
    }
    JsonWriter(texts_.rejects)
        .value(Map{{"line", record.line == 0 ? Value() : Value(record.line)},
                   {"node", failure.node()},
                   {"context", failure.context().to_string()},
                   {"error", failure.message()},
                   {"record", std::move(whole)}});
    texts_.rejects += '\n';
  }

  BatchOutput& owner_;
  std::span<const InputRecord> records_;  // those that have no result yet
  Texts texts_;
  BatchCounts counts_;
  std::vector<FailureNote> failures_;
  std::size_t line_bytes_ = 0;
};

BatchOutput::BatchOutput(const BatchOptions& options, const WorkflowSpec& spec, const RecordReader& input,
                         SavedBatch* saved, const BatchReport& report)
    : options_(options),
      input_(input),
      saved_(saved),
      report_(report),
      format_(result_format_for(options)),
      as_array_(output_format_of(options) == OutputFormat::json),
      output_(options.output) {
  if (!options.rejects.empty()) rejects_.emplace(options.rejects);
  if (!format_.csv) return;
  OutputText header;
  for (std::size_t i = 0; i < spec.outputs.size(); ++i)
    header.append_csv(Datum::of_text(spec.outputs[i].name.text), i, spec.outputs.size(), *format_.csv);
  header.append('\n');
  gathered_.output = header.text();
}

std::unique_ptr<ResultBlock> BatchOutput::start_block(std::span<const InputRecord> records) {
  return std::make_unique<Block>(*this, records);
}

void BatchOutput::report_failure(std::uint64_t number, const std::string& line) const {
  if (number <= failures_reported) report_(line);
  if (number != failures_reported + 1) return;
  report_("more records have failed; " +
          (rejects_ && !options_.observer ? "all are in " + options_.rejects : "--rejects FILE lists them all"));
}

void BatchOutput::take(Texts& texts, const BatchCounts& counts, const std::stop_token& stop) {
  {
    const std::lock_guard lock(counts_mutex_);
    // A block puts a comma before each item of an array, since it cannot know whether the item is the first.
    if (as_array_ && counts_.succeeded == 0 && !texts.output.empty()) texts.output[0] = '[';
    counts_ = counts_ + counts;
  }
  if (texts.size() >= least_written_at_once) {
    flush(stop);
    write(texts, stop);
    return;
  }
  gathered_.output += texts.output;
  gathered_.rejects += texts.rejects;
  gathered_.saved += texts.saved;
  if (gathered_.size() >= 4 * least_written_at_once) flush(stop);
}

void BatchOutput::write(const Texts& texts, const std::stop_token& stop) {
  if (saved_ != nullptr) saved_->save_results(texts.saved);
  if (rejects_) rejects_->write(texts.rejects, stop);
  output_.write(texts.output, stop);
  if (options_.observer) options_.observer(texts.output, texts.rejects);
}

void BatchOutput::flush(const std::stop_token& stop) {
  if (gathered_.size() == 0) return;
  write(gathered_, stop);
  for (std::string* text : {&gathered_.output, &gathered_.rejects, &gathered_.saved}) text->clear();
}

void BatchOutput::stop_at_failure(const std::stop_token& stop) {
  flush(stop);
  if (rejects_) rejects_->commit();
  throw RecordsFailed("stopped at failure " + std::to_string(options_.max_failures) + ", as --max-failures asks");
}

void BatchOutput::finish(bool is_cut_short) {
  const BatchCounts last = counts();
  if (as_array_) gathered_.output += last.succeeded == 0 ? "[]\n" : "\n]\n";
  flush({});
  if (saved_ != nullptr) saved_->finish(/*has_seen_all=*/!is_cut_short);
  if (rejects_) rejects_->commit();
  output_.commit();
}

BatchCounts BatchOutput::counts() const {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

}  // namespace cellflow::detail
