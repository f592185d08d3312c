#include "runtime/nodes/compound_task.hpp"

#include "runtime/nodes/commit_wait.hpp"
#include "runtime/nodes/hand_over.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

Task* CompoundTask::end(TaskRunner& runner, const Value& failure) noexcept {
  if (has_span_) span_.close(outer_, runner, index_, nullptr, failure);
  return parent_;
}

Task* CompoundTask::succeed_in_full(TaskRunner& runner) noexcept {
  if (!node_.has_value) publish(0, {});
  outer_.skip_the_rest_of(node_);
  Task* parent = end(runner, {});
  // Only these have a checkpoint of their own. Any other compound node is replayed from the nodes inside it.
  return node_.kind == NodeKind::reduce || node_.kind == NodeKind::race ? after_checkpoint(run(), *parent) : parent;
}

Task* CompoundTask::fail(TaskRunner& runner, const Value& failure) noexcept {
  outer_.note_failure(node_, failure);
  return end(runner, failure);
}

List CompoundTask::results_of(const Block& block, std::size_t count) const {
  List results;
  results.reserve(count);
  for (std::size_t i = 0; i < count; ++i) results.push_back(result_for(run(), node_, block, i, outer_view()));
  return results;
}

std::size_t CompoundTask::list_size() const {
  return common_list_size(run().plan, node_, [&](const ListSource& source) {
    return source.reader->size(source.list.in(outer_view().levels));
  });
}

void throw_unequal_lists(const PlanData& plan, const PlanNode& node, const ListSource& other, std::size_t first_size,
                         std::size_t other_size) {
  const auto described = [&](const ListSource& source, std::size_t size) {
    const std::string& name = plan.variables[source.variable].source;  // a constant's or a helper's has a $ in it
    return in_quotes(node.helper && name.find('$') != std::string::npos ? plan.variables[source.item].name : name) +
           " has " + std::to_string(size);
  };
  throw Error("the zipped lists differ in length: " + described(node.compound->lists.front(), first_size) + ", " +
              described(other, other_size));
}

}  // namespace cellflow::detail
