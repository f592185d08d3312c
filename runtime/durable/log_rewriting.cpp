#include "runtime/durable/log_rewriting.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "runtime/durable/plan_identity.hpp"
#include "trace/checkpoints/run_log.hpp"
#include "trace/checkpoints/timer_rows.hpp"

namespace cellflow::detail {
namespace {

// Returns the changes that write the whole run again. `numbers` has the new number of each node, or no_node for one
// whose entries are dropped.
Changes with_other_numbers(const RunLog& log, const std::vector<std::uint32_t>& numbers, const RunHeader& header,
                           RunRecord& record) {
  const auto number_of = [&](std::uint32_t node) { return node < numbers.size() ? numbers[node] : no_node; };
  record.waiting = log.waiting(record);
  for (WaitingNode& waiting : record.waiting) waiting.node = number_of(waiting.node);
  std::erase_if(record.waiting, [](const WaitingNode& waiting) { return waiting.node == no_node; });

  Changes changes;
  log.erase(changes);
  std::uint64_t kept = 0;
  std::vector<std::uint64_t> path;
  log.for_each_entry([&](std::uint64_t /*sequence*/, std::string_view entry) {
    const std::uint32_t node = number_of(read_entry_key(entry, path));
    if (node == no_node) return;
    ++kept;
    log.put_entry(changes, kept, with_node(entry, node));
  });
  record.entries_before = std::min(record.entries_before, kept);
  log.put_header(changes, header);
  log.put_record(changes, record);
  return changes;
}

// Values flow forward in declaration order, and a node reads all that the nodes inside it read.
std::uint32_t first_reader_of_memory(const PlanData& plan) {
  const Operand memory{main_level, plan.memory.value_or(PlanMemory()).first_slot};
  const auto reads_memory = [&](const PlanNode& node) {
    return std::ranges::any_of(node.reads, [&](std::uint32_t read) { return plan.variables[read].operand == memory; });
  };
  return static_cast<std::uint32_t>(std::ranges::find_if(plan.nodes, reads_memory) - plan.nodes.begin());
}

}  // namespace

void move_to_plan(DurableStore& durable, const PlanData& plan, RunHeader& header, RunRecord& record,
                  bool keeps_checkpoints) {
  const PlanIdentity& identity = PlanIdentity::of(plan);
  std::vector<std::uint32_t> numbers;
  if (keeps_checkpoints) numbers = identity.numbers_of(RunLog::plan(durable.store(), header.plan));
  RunHeader new_header = header;
  RunRecord new_record = record;
  new_header.plan = identity.name;
  new_record.plan = identity.name;
  if (!keeps_checkpoints) {
    new_header.memory = {};
    new_record.has_started = false;
    new_record.base_version = 0;
  }
  for (const PlanInput& input : plan.inputs) {
    if (header.inputs.find(input.name) == nullptr && input.default_value)
      new_header.inputs.set(input.name, input.default_value->plain());
  }
  Changes changes = with_other_numbers(RunLog(durable.store(), record.request_id), numbers, new_header, new_record);
  if (record.timer) {
    TimerRow{header.plan, *record.timer, record.request_id}.erase(changes);
    TimerRow{identity.name, *record.timer, record.request_id}.put(changes);
  }
  durable.plans().write_with(identity.name, identity.bytes, std::move(changes));
  durable.store().wait_until_committed();
  header = std::move(new_header);
  record = std::move(new_record);
}

void forget_use_of_memory(DurableStore& durable, const PlanData& plan, RunHeader& header, RunRecord& record) {
  std::vector<std::uint32_t> numbers(first_reader_of_memory(plan));
  std::iota(numbers.begin(), numbers.end(), 0U);
  RunRecord new_record = record;
  new_record.has_started = false;
  new_record.base_version = 0;
  header.memory = {};
  durable.store().commit(with_other_numbers(RunLog(durable.store(), record.request_id), numbers, header, new_record));
  record = std::move(new_record);
}

}  // namespace cellflow::detail
