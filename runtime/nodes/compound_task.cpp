#include "runtime/nodes/compound_task.hpp"

#include "state/encoding/text.hpp"

namespace cellflow::detail {

Task* CompoundTask::end(TaskRunner& worker, const Value& failure) noexcept {
  if (has_span_) span_.close(outer_, worker, index_, nullptr, failure);
  return parent_;
}

Task* CompoundTask::succeed(TaskRunner& worker) noexcept {
  if (!node_.has_value) publish(0, {});
  outer_.skip_the_rest_of(node_);
  Task* parent = end(worker, {});
  return node_.kind == NodeKind::reduce && run().recorder() != nullptr ? run().after_checkpoint(*parent) : parent;
}

Task* CompoundTask::fail(TaskRunner& worker, const Value& failure) noexcept {
  outer_.note_failure(node_, failure);
  return end(worker, failure);
}

std::size_t CompoundTask::list_size() const {
  const auto size_of = [&](const ListSource& source) {
    return source.reader->size(source.list.in(outer_place().levels));
  };
  const auto described = [&](const ListSource& source) {
    const PlanData& plan = run().plan();
    const std::string& name = plan.variables[source.variable].source;  // that of a constant or a helper has a $
    return in_quotes(node_.helper && name.find('$') != std::string::npos ? plan.variables[source.item].name : name) +
           " has " + std::to_string(size_of(source));
  };
  const ListSource& first = compound_.lists.front();
  const std::size_t size = size_of(first);
  for (const ListSource& other : std::span(compound_.lists).subspan(1)) {
    if (size_of(other) != size)
      throw Error("the zipped lists differ in length: " + described(first) + ", " + described(other));
  }
  return size;
}

std::unique_ptr<CompoundTask> make_activity(BlockRun& outer, std::uint32_t node) {
  switch (outer.run().plan().nodes[node].kind) {
    case NodeKind::map: return make_map(outer, node);
    case NodeKind::reduce: return make_reduce(outer, node);
    case NodeKind::stream: return make_stream(outer, node);
    case NodeKind::for_each:
    case NodeKind::while_loop: return make_sequential_loop(outer, node);
    default: return make_branch(outer, node);
  }
}

}  // namespace cellflow::detail
