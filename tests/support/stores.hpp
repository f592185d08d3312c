// What the tests of memory, sessions and durable runs share.
#pragma once

#include <optional>
#include <ostream>

#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {

using Texts = std::vector<std::string>;

// A counter that never decreases, a log, and two fields with no rule.
struct Ledger {
  Ledger() {
    manager.add_rule(rules::never_decreases(count), OnViolation::reject);
    manager.add_handler("add", {"workflow"},
                        [field = count](const Memory& m, Int n) { return m.with(field, m.get(field) + n); });
    manager.add_handler("log", {"episodic"}, [field = log](const Memory& m, Int n) { return m.with_item(field, n); });
    manager.add_handler("note", {"working"},
                        [field = note](const Memory& m, const std::string& text) { return m.with(field, text); });
  }

  // Its input "n" is added to the count.
  Plan adding_plan() const {
    Graph g("adding");
    g.use_memory(manager);
    g.update("add", g.input<Int>("n"));
    return g.compile();
  }

  MemorySchema schema;
  Field<std::string> owner = schema.add<std::string>("core.owner", "nobody");
  Field<Ints> log = schema.add<Ints>("episodic.log");
  Field<Int> count = schema.add<Int>("workflow.count");
  Field<std::string> note = schema.add<std::string>("working.note");
  MemoryManager manager{schema};
};

struct Setting {
  enum class Store : std::uint8_t { memory, sqlite, sqlite_before_successors };

  friend std::ostream& operator<<(std::ostream& out, const Setting& setting) {
    return out << std::array{"memory_", "sqlite_", "sqlite_before_successors_"}.at(
                      static_cast<std::size_t>(setting.store))
               << setting.threads;
  }

  Store store;
  std::size_t threads;
};

// One suite for every store.
class InEachStore : public testing::TestWithParam<Setting>, protected Ledger {
 protected:
  static bool in_sqlite() { return GetParam().store != Setting::Store::memory; }

  RuntimeOptions runtime_options() const {
    const bool waits = GetParam().store == Setting::Store::sqlite_before_successors;
    return {.threads = GetParam().threads,
            .trace = {.path = in_sqlite() ? folder.path() : ""},
            .checkpoints = {.commit = waits ? Commit::before_successors : Commit::background}};
  }

  Runtime& runtime() {
    if (!runtime_) runtime_.emplace(runtime_options());
    return *runtime_;
  }

  // Where the store can outlive its Runtime.
  void restart() {
    if (in_sqlite()) runtime_.reset();
  }

  Session session(const std::string& id = "s") { return runtime().session(id, manager); }

  support::Folder folder;
  Graph g{"g"};

 private:
  std::optional<Runtime> runtime_;
};

inline std::vector<Setting> every_setting() {
  std::vector<Setting> settings;
  for (const auto store : {Setting::Store::memory, Setting::Store::sqlite, Setting::Store::sqlite_before_successors}) {
    for (const std::size_t threads : {1U, 2U, 8U}) settings.push_back({store, threads});
  }
  return settings;
}

inline std::vector<Setting> both_stores() { return {{Setting::Store::memory, 2}, {Setting::Store::sqlite, 2}}; }

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a type
#define IN_STORES(Suite, settings) \
  using Suite = InEachStore;       \
  INSTANTIATE_TEST_SUITE_P(Stores, Suite, testing::ValuesIn(settings), testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

// Which nodes were called, from any thread.
class CallLog {
 public:
  void note(const NodeContext& node) {
    const std::lock_guard lock(mutex_);
    calls_.push_back(node.node() + ' ' + node.context().to_string());
  }

  // Since the last time.
  Texts take() { return std::exchange(calls_, {}); }

 private:
  std::mutex mutex_;
  Texts calls_;
};

}  // namespace cellflow
