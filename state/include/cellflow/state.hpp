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

// One variable's slots across contexts. It is the access by index: no name is looked up, and no ref is followed.
// A handle, so that a const one can write too. Valid while its State lives, and as safe between threads.
class Cell {
 public:
  // The value, else the default, else nothing. A skipped slot gives nothing. Throws the Failure of a failed slot,
  // and Error if the context's frame was not retained.
  std::optional<Value> get(const Context& context = {}) const;

  // Throws Error during a run.
  void set(Value value, const Context& context = {}) const;

  SlotStatus status(const Context& context = {}) const;

  // The contexts whose slots are not absent, in order.
  std::vector<Context> contexts() const;

 private:
  friend class State;
  Cell(detail::StateCore& core, std::size_t index) noexcept : core_(&core), index_(index) {}

  detail::StateCore* core_;
  std::size_t index_;
};

struct StateOptions {
  Inputs inputs{};           // first values, in `main`, of the variables whose node is the schema's name
  std::string request_id{};  // an empty id is generated
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};
};

// The keyed view of a set of Cells: its own, or the very ones that a run wrote.
//
//   State state(schema, {.inputs = {{"query", "hello"}}});
//   state.set("chat.answer", "text", "hi", "[0]");
//   state.get("chat.answer", "text", "[0]");
//
// Threads:  any number may call anything at once. During a run, set() is an error: nodes borrow from the slots.
// Progress: lock-free, apart from the allocator and from what a trace database adds to record() and spans().
class State {
 public:
  // Keeps what record() is given in memory; Tracer::start() makes one that writes to a database.
  // Throws InputError for an input that the schema lacks.
  explicit State(const Schema& schema, StateOptions options = {});

  State(State&&) noexcept;
  State& operator=(State&&) noexcept;
  ~State();

  // Writes the slot, and the target of its push ref. Throws Error, naming the variable, if it is unknown.
  // The variable `$tags` of any node takes a string or a list of them, and adds them to the tags.
  void set(std::string_view node, std::string_view variable, Value value, const Context& context = {});

  // As Cell::get(), but an unwritten slot first tries its pull ref. An unknown variable gives nothing.
  std::optional<Value> get(std::string_view node, std::string_view variable, const Context& context = {}) const;

  // Both throw Error for an unknown variable.
  Cell cell(std::size_t index) const;
  Cell cell(std::string_view node, std::string_view variable) const;

  Schema schema() const;

  const std::string& request_id() const;
  const std::string& session_id() const;
  const std::string& user_id() const;

  void add_tag(std::string_view tag);
  void add_tags(const std::vector<std::string>& tags);
  std::vector<std::string> tags() const;  // each once, in the order of their first addition

  // Adds a span for work done outside a graph. Throws Error on a run's State, whose spans the Runtime records.
  void record(const Execution& execution);

  // The execution order: every span so far, by start time. Throws Error for a run whose trace level was off.
  std::vector<Span> spans() const;

  // Every variable with its values, a line for each context.
  std::string show() const;

 private:
  friend class detail::StateCore;
  explicit State(std::unique_ptr<detail::StateCore> core) noexcept;

  std::unique_ptr<detail::StateCore> core_;
};

}  // namespace cellflow
