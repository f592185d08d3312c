// Workflow files. Link cellflow::workflow.
#pragma once

#include <cellflow/inputs.hpp>
#include <cellflow/memory_manager.hpp>
#include <cellflow/node_context.hpp>
#include <cellflow/plan.hpp>
#include <cellflow/version.hpp>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace cellflow {

namespace detail {
struct FunctionsAccess;
struct LoadedWorkflow;

// Holds a function of a batch in the place of a function of one Map. A workflow recognises it by its type.
struct ListCall {
  Value operator()(NodeContext& context, const Map& with) const { return function(context, List{with}).at(0); }

  std::function<Value(NodeContext&, const List&)> function;
};
}  // namespace detail

// A workflow file cannot be read, or has a mistake. what() reads `orders.yaml:14:20: unknown name "totl" ...`.
class WorkflowError : public Error {
 public:
  using Error::Error;
};

// What the `call` nodes of a workflow can name. A function takes the node's `with` as a `const Map&`, after a
// NodeContext& if it wants one, and returns a Value or anything that has a Codec. It is called concurrently.
//
// A function for a node with `batch` takes a `const List&` of such maps instead, and returns a list of as many answers.
class Functions {
 public:
  // Both throw Error if the name is taken. A function that waits for something belongs on the blocking pool.
  template <class F>
  void add(const std::string& name, F function) {
    insert(name, {adapt(std::move(function)), false});
  }
  template <class F>
  void add_blocking(const std::string& name, F function) {
    insert(name, {adapt(std::move(function)), true});
  }

 private:
  friend struct detail::FunctionsAccess;

  using Call = std::function<Value(NodeContext&, const Map&)>;

  struct Entry {
    Call call;
    bool blocking;
  };

  template <class F>
  static Call adapt(F function) {
    if constexpr (std::is_invocable_v<const F&, const Map&>) {
      return [function = std::move(function)](NodeContext& /*context*/, const Map& with) {
        return Value::of(function(with));
      };
    } else if constexpr (std::is_invocable_v<const F&, NodeContext&, const Map&>) {
      return [function = std::move(function)](NodeContext& context, const Map& with) {
        return Value::of(function(context, with));
      };
    } else if constexpr (std::is_invocable_v<const F&, const List&>) {
      return detail::ListCall{[function = std::move(function)](NodeContext& /*context*/, const List& items) {
        return Value::of(function(items));
      }};
    } else {
      static_assert(std::is_invocable_v<const F&, NodeContext&, const List&>,
                    "cellflow: a function for `call` is const-callable, and takes an optional NodeContext& and a const "
                    "Map&, or for a batch a const List&");
      return detail::ListCall{[function = std::move(function)](NodeContext& context, const List& items) {
        return Value::of(function(context, items));
      }};
    }
  }

  void insert(const std::string& name, Entry entry) {
    if (!entries_.emplace(name, std::move(entry)).second)
      throw Error("the function \"" + name + "\" is registered twice");
  }

  std::map<std::string, Entry> entries_;
};

struct WorkflowOptions {
  Map params{};  // in place of the file's own values
  Functions functions{};
};

// A workflow file, compiled.
//
//   const Workflow orders = Workflow::load("orders.yaml");
//   Result result = runtime.run(orders.plan(), {{"id", "A1"}, {"lines", lines}});
//
// Threads: any number may use it at once.
class Workflow {
 public:
  // Throws WorkflowError.
  static Workflow load(const std::string& path, const WorkflowOptions& options = {});

  // There is no move, so no Workflow is ever empty.
  Workflow(const Workflow&) = default;
  Workflow& operator=(const Workflow&) = default;

  // Its inputs and outputs are the file's, by name. If the file uses `record`, that is an input too.
  const Plan& plan() const noexcept;

  // The plan's inputs for a record, read as the batch command would: by `column`, with formats and defaults. Nothing
  // if the file's `where` drops the record. Throws InputError.
  std::optional<Inputs> inputs(const Map& record) const;

  // The value of the file's `session` for a record, to give as RunOptions::session_id. It is empty if the file has
  // none. Throws InputError.
  std::string session_id(const Map& record) const;

  // That of the file's `memory`, for Runtime::session().
  const std::optional<MemoryManager>& memory_manager() const noexcept;

  // Each has a file, a line and a column.
  const std::vector<std::string>& warnings() const noexcept;

 private:
  explicit Workflow(std::shared_ptr<const detail::LoadedWorkflow> loaded) noexcept : loaded_(std::move(loaded)) {}

  std::shared_ptr<const detail::LoadedWorkflow> loaded_;
};

}  // namespace cellflow

// A shared library for `cellflow run --plugin` defines this function.
extern "C" [[gnu::visibility("default")]] void cellflow_register(cellflow::Functions& functions);

// Not for users: it lands in every plugin, so that the command can refuse one that was built for another release.
extern "C" [[gnu::used, gnu::visibility("default")]] inline const char* cellflow_detail_version() noexcept {
  return CELLFLOW_VERSION;
}
