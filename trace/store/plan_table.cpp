#include "trace/store/plan_table.hpp"

#include <cellflow/value.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {

PlanTable::PlanTable(Connection& connection)
    : connection_(connection),
      find_name_(connection, "SELECT id FROM stored_names WHERE node = ? AND parent = ?"),
      insert_name_(connection, "INSERT INTO stored_names (node, parent) VALUES (?, ?)"),
      find_plan_(connection,
                 "SELECT id FROM stored_plans WHERE digest = ? AND workflow = ? AND nodes = ? AND edges = ?"),
      insert_plan_(connection, "INSERT INTO stored_plans (digest, workflow, nodes, edges) VALUES (?, ?, ?, ?)") {}

std::int64_t PlanTable::name_id(const std::string& node, const std::string& parent) {
  if (const std::optional<std::int64_t> id = find_name_.find(node, parent)) return *id;
  insert_name_.run(node, parent);
  return connection_.last_row_id();
}

StoredPlan PlanTable::store(const PlanShape& shape) {
  StoredPlan stored;
  List nodes;
  for (const PlanShape::Node& node : shape.nodes) {
    stored.name_ids.push_back(name_id(node.path, node.parent));
    if (node.hidden) continue;
    const std::int64_t name = stored.name_ids.back();
    nodes.emplace_back(node.waits ? List{name, node.kind, 1} : List{name, node.kind});
  }
  List edges;
  for (const auto& [from, to] : shape.edges) edges.emplace_back(List{stored.name_ids[from], stored.name_ids[to]});

  const std::string nodes_json = Value(std::move(nodes)).to_json();
  const std::string edges_json = Value(std::move(edges)).to_json();
  const std::int64_t key =
      static_cast<std::int64_t>(digest(std::string_view(shape.workflow + nodes_json + edges_json)));
  const std::optional<std::int64_t> found = find_plan_.find(key, shape.workflow, nodes_json, edges_json);
  if (!found) insert_plan_.run(key, shape.workflow, nodes_json, edges_json);
  stored.id = found.value_or(connection_.last_row_id());
  return stored;
}

// A hidden node is not in any plan's list of nodes. Its stored name has no parent, and equals the name of another node
// or of its workflow. The last condition of the query keeps such names.
void PlanTable::prune() {
  connection_.execute("DELETE FROM stored_plans WHERE id NOT IN (SELECT plan_id FROM stored_runs)");
  if (connection_.integer("SELECT changes()") == 0) return;
  known_.clear();
  connection_.execute(
      "DELETE FROM stored_names WHERE id NOT IN (SELECT e.value ->> 0 FROM stored_plans p, json_each(p.nodes) e"
      " UNION ALL SELECT t.value ->> 0 FROM stored_runs r, json_each(r.totals) t)"
      " AND (parent != '' OR node NOT IN (SELECT workflow FROM stored_plans UNION ALL SELECT node FROM plan_nodes))");
}

std::shared_ptr<const StoredPlan> PlanTable::plan(const std::shared_ptr<const PlanShape>& shape) {
  if (known_.size() >= prune_at_) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.shape.expired(); });
    prune_at_ = (2 * known_.size()) + 16;
  }
  Known& known = known_[shape.get()];
  if (known.shape.expired()) known = {shape, std::make_shared<const StoredPlan>(store(*shape))};
  return known.stored;
}

}  // namespace cellflow::detail
