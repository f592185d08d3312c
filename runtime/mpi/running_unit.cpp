#include "runtime/mpi/running_unit.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
#include <utility>

#include "runtime/batch/record_items.hpp"

namespace cellflow::detail {

class RunningUnit::Results final : public ResultBlock {
 public:
  explicit Results(RunningUnit& owner) noexcept : owner_(owner) {}

  // A result is a text, null or false.
  void add(const Datum& result) override {
    Value value;
    if (result.kind == Datum::Kind::text) value = result.text();
    if (result.kind == Datum::Kind::boolean) value = false;
    outcomes_.emplace_back(std::move(value));
    bytes_ += sizeof(Outcome<Value>) + result.size;
  }

  void add_from_tile(Column results, std::size_t count) override {
    for (std::size_t i = 0; i < count; ++i) add(results[i]);
  }

  void add_failure(const Failure& failure) override {
    outcomes_.push_back(Outcome<Value>::failed(failure));
    bytes_ += sizeof(Failure) + failure.message().size();
  }

  std::size_t bytes() const noexcept override { return bytes_; }

  // All of a unit's results go into one message, so the rest is recalled once they are large.
  void write(const std::stop_token& /*stop*/) override {
    constexpr std::size_t most_unit_bytes = std::size_t{4} << 20U;
    std::ranges::move(outcomes_, std::back_inserter(owner_.results_));
    owner_.result_bytes_ += bytes_;
    if (owner_.result_bytes_ > most_unit_bytes) owner_.recall();
  }

 private:
  RunningUnit& owner_;
  std::vector<Outcome<Value>> outcomes_;
  std::size_t bytes_ = 0;
};

class RunningUnit::Records final : public RecordItems {
 public:
  explicit Records(RunningUnit& owner) noexcept : owner_(owner) {}

  void split() override {}
  std::unique_ptr<ItemChunk> admit() override { return nullptr; }
  std::size_t bytes() const noexcept override { return owner_.bytes_.size(); }

  std::unique_ptr<ResultBlock> start_results(std::size_t /*first*/) const override {
    return std::make_unique<Results>(owner_);
  }

 private:
  std::span<const InputRecord> records() const noexcept override { return owner_.unit_.records; }

  RunningUnit& owner_;
};

RunningUnit::RunningUnit(std::string message, FormatSet& formats)
    : bytes_(std::move(message)), unit_(WorkUnit::decode(bytes_, texts_, sources_, formats)) {
  // The first record cannot be recalled, so every unit makes progress.
  for (InputRecord& record : std::span(unit_.records).subspan(1)) record.recalled = &recalled_;
}

std::unique_ptr<ItemChunk> RunningUnit::read(const std::stop_token& /*stop*/) {
  return std::exchange(is_read_, true) ? nullptr : std::make_unique<Records>(*this);
}

}  // namespace cellflow::detail
