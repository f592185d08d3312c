#pragma once

#include <cellflow/context.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/inputs.hpp>
#include <cellflow/schema.hpp>
#include <cellflow/slot_status.hpp>
#include <cellflow/span.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow {

namespace detail {
class StateCore;
}

// One variable's slots across all contexts. A Cell accesses them by index, so it looks up no name and follows no ref.
// It is a handle, so a const Cell can write too. It is valid while its State lives, and is as thread-safe as the State.
class Cell {
 public:
  // Returns the slot's value. An absent slot gives the variable's default if there is one, and a skipped slot gives
  // nothing. Throws the Failure of a failed slot, and Error if the context's frame was not retained.
  std::optional<Value> get(const Context& context = {}) const;

  // Throws Error during a run.
  void set(Value value, const Context& context = {}) const;

  SlotStatus status(const Context& context = {}) const;

  // Returns, in sorted order, the contexts whose slots are not absent.
  std::vector<Context> contexts() const;

 private:
  friend class State;
  Cell(detail::StateCore& core, std::size_t index) noexcept : core_(&core), index_(index) {}

  detail::StateCore* core_;
  std::size_t index_;
};

struct StateOptions {
  Inputs inputs{};           // initial values in `main`, for the variables whose node is the schema's name
  std::string request_id{};  // an empty id is generated
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};
};

// Gives keyed access, by node and variable name, to a set of Cells. A standalone State has its own Cells. The State of
// a run has the Cells that the run wrote.
//
//   State state(schema, {.inputs = {{"query", "hello"}}});
//   state.set("chat.answer", "text", "hi", "[0]");
//   state.get("chat.answer", "text", "[0]");
//
// Threads:  any number may call anything at once. During a run, set() is an error: nodes borrow from the slots.
// Progress: lock-free, apart from the allocator and from what a trace database adds to record() and spans().
class State {
 public:
  // Makes a standalone State that keeps its spans in memory. Tracer::start() makes one that writes them to a database.
  // Throws InputError for an input that the schema lacks.
  explicit State(const Schema& schema, StateOptions options = {});

  State(State&&) noexcept;
  State& operator=(State&&) noexcept;
  ~State();

  // Writes the slot, and the target of its push ref. Throws Error, naming the variable, if it is unknown.
  // The variable `$tags` of any node takes a string or a list of them, and adds them to the tags.
  void set(std::string_view node, std::string_view variable, Value value, const Context& context = {});

  // Works like Cell::get(), except that an unwritten slot first tries its pull ref. An unknown variable gives nothing.
  std::optional<Value> get(std::string_view node, std::string_view variable, const Context& context = {}) const;

  // Both overloads throw Error for an unknown variable.
  Cell cell(std::size_t index) const;
  Cell cell(std::string_view node, std::string_view variable) const;

  Schema schema() const;

  const std::string& request_id() const;
  const std::string& session_id() const;
  const std::string& user_id() const;

  void add_tag(std::string_view tag);
  void add_tags(const std::vector<std::string>& tags);
  std::vector<std::string> tags() const;  // without duplicates, in the order in which they were first added

  // Adds a span for work done outside a graph. Throws Error on a run's State, whose spans the Runtime records.
  void record(const Execution& execution);

  // Returns every span so far, sorted by start time. Throws Error for a run whose trace level was off.
  std::vector<Span> spans() const;

  // Returns text that lists every variable and its values, with one line for each context.
  std::string show() const;

 private:
  friend class detail::StateCore;
  explicit State(std::unique_ptr<detail::StateCore> core) noexcept;

  std::unique_ptr<detail::StateCore> core_;
};

}  // namespace cellflow
