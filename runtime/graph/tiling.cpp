#include "runtime/graph/tiling.hpp"

#include <algorithm>
#include <cellflow/value.hpp>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

namespace cellflow::detail {
namespace {

// A body that has more variables than this gets fewer rows, so that its columns stay within about a megabyte.
constexpr std::size_t most_datums_in_tile = std::size_t{64} * 1024;

bool has_form(const PlanNode& node, TileForm form) noexcept {
  return node.kind == NodeKind::function && node.function->tile_form() == form;
}

// Retries and fallbacks matter only after a failure, and a row that fails leaves the tile.
bool matters_only_after_failure(const Policy& policy) noexcept {
  return policy.call == Policy::Call::in_line && policy.resources.empty() && !policy.concurrency && !policy.route &&
         policy.timeout.count() == 0;
}

bool runs_in_pure_tile(const PlanNode& node) noexcept {
  if (node.policy && !matters_only_after_failure(*node.policy)) return false;
  if (node.kind == NodeKind::map) return !node.compound->collects;
  return has_form(node, TileForm::pure) || is_branch(node) || node.kind == NodeKind::for_each ||
         node.kind == NodeKind::while_loop;
}

// Returns whether some row could get through the block without leaving the tile.
bool has_way_through(const PlanData& plan, const Block& block) {
  return std::ranges::all_of(block.steps, [&](const Step& step) {
    const PlanNode& node = plan.nodes[step.node];
    const auto is_passable = [&](std::uint32_t inner) { return has_way_through(plan, plan.blocks[inner]); };
    return node.runs_in_tile && (!is_branch(node) || std::ranges::any_of(node.compound->blocks, is_passable));
  });
}

// Checks that all the rows of a C++ map can stay in their tile from start to end.
class TypedBody {
 public:
  TypedBody(const PlanData& plan, const PlanNode& loop) noexcept : plan_(plan), loop_(loop) {}

  bool can_be_tiled() { return check_loop(loop_) && has_function_; }

 private:
  bool check_loop(const PlanNode& loop) {
    const Compound& compound = *loop.compound;
    if (compound.map_options.concurrency != 0) return false;
    const std::size_t outer_items = object_items_.size();
    for (const ListSource& source : compound.lists) {
      if (source.reader->tile.size == nullptr) return false;
      const PlanVariable& item = plan_.variables[source.item];
      if (!item.type->held_inline) object_items_.push_back(item.operand);
    }
    const bool body_is_fit = check_block(plan_.blocks[compound.blocks[0]]);
    object_items_.resize(outer_items);
    return body_is_fit;
  }

  // A tile only points at an item that is an object, and so cannot put it into a list of results.
  bool check_block(const Block& block) {
    const auto is_object_item = [&](const Operand& result) {
      return std::ranges::any_of(
          object_items_, [&](const Operand& item) { return item.level == result.level && item.slot == result.slot; });
    };
    return std::ranges::none_of(block.results, is_object_item) &&
           std::ranges::all_of(block.steps, [&](const Step& step) { return check_node(plan_.nodes[step.node]); });
  }

  bool check_node(const PlanNode& node) {
    if (node.policy) return false;
    if (has_form(node, TileForm::once)) {
      has_function_ = true;
      return true;
    }
    if (is_branch(node))
      return std::ranges::all_of(node.compound->blocks,
                                 [&](std::uint32_t block) { return check_block(plan_.blocks[block]); });
    if (node.kind != NodeKind::map || node.compound->reshape != NodeBuilder::Reshape::none) return false;
    return !node.compound->collects && is_known_at_start(node.compound->lists[0].list) && check_loop(node);
  }

  // A row with a long inner list must leave the tile before any function has run.
  bool is_known_at_start(const Operand& list) const noexcept {
    const std::vector<ListSource>& own_lists = loop_.compound->lists;
    const std::uint32_t own_level = plan_.variables[own_lists[0].item].operand.level;
    return list.level < own_level || (list.level == own_level && list.slot < own_lists.size());
  }

  const PlanData& plan_;
  const PlanNode& loop_;
  std::vector<Operand> object_items_;  // of the loops around the block that is being checked
  bool has_function_ = false;
};

// CELLFLOW_TILE_ROWS is for tests and diagnosis. 0 switches tiles off.
std::size_t rows_allowed() noexcept {
  const char* const setting = std::getenv("CELLFLOW_TILE_ROWS");  // NOLINT(concurrency-mt-unsafe): it only reads
  return setting != nullptr ? std::min<std::size_t>(std::strtoul(setting, nullptr, 10), most_tile_rows)
                            : most_tile_rows;
}

}  // namespace

void plan_tiles(PlanData& plan) {
  if (std::ranges::none_of(plan.nodes, [](const PlanNode& node) { return node.kind >= NodeKind::map; })) return;
  plan.tile_rows = rows_allowed();
  if (plan.tile_rows == 0) return;
  std::size_t loop_slots = 1;
  for (std::size_t scope = 1; scope < plan.schema.scopes.size(); ++scope) loop_slots += plan.schema.scopes[scope].slots;
  plan.tile_rows = std::clamp<std::size_t>(most_datums_in_tile / loop_slots, 1, plan.tile_rows);

  const bool is_pure = std::ranges::any_of(plan.nodes, [](const PlanNode& n) { return has_form(n, TileForm::pure); });
  for (PlanNode& node : plan.nodes) node.runs_in_tile = !is_pure || runs_in_pure_tile(node);
  for (PlanNode& node : plan.nodes) {
    const bool is_parallel_loop = node.kind == NodeKind::map || (is_pure && node.kind == NodeKind::stream);
    if (!is_parallel_loop) continue;
    const bool can_be_tiled =
        is_pure ? has_way_through(plan, plan.blocks[node.compound->blocks[0]]) : TypedBody(plan, node).can_be_tiled();
    if (!can_be_tiled) continue;
    // The graph and its other plans share the Compound, so this plan gets a copy.
    node.compound = std::make_shared<Compound>(*node.compound);
    node.compound->tile_form = is_pure ? TileForm::pure : TileForm::once;
  }
}

}  // namespace cellflow::detail
