// Slots, reclamation, and lock-freedom.
#include <cellflow/detail/slot.hpp>
#include <cellflow/state.hpp>

#include "interleaving/stamped.hpp"
#include "state/cells/hazard.hpp"

namespace cellflow::detail {
namespace {

using interleaving::for_seeds;
using interleaving::Stamped;

TEST(Interleaved, WhoeverSeesASlotsStatusSeesItsWholeValue) {
  for_seeds(300, [](std::uint64_t seed) {
    Slot slot;
    const auto read = [&] {
      while (slot.status() == SlotStatus::absent) let_others_run();
      EXPECT_EQ(slot.peek().get_if<Stamped>()->read(), 7);
    };
    interleaving::run(seed, {read, read, [&] { slot.publish(Value::of(Stamped(7))); }});
  });
}

TEST(Interleaved, AReaderOfACellNeverGoesBackInTimeOrGetsAFreedValue) {
  for_seeds(1500, [](std::uint64_t seed) {
    HazardDomain hazards;
    Slot slot;
    slot.publish(0);
    int written = 0;
    const auto read = [&] {
      for (int i = 0, last = 0; i < 12; ++i) {
        const Value seen = slot.load(hazards).value;
        ASSERT_EQ(ValueAccess::tag(seen), Tag::integer) << "it was freed";
        EXPECT_TRUE(seen.as<int>() >= last && seen.as<int>() <= written + 1);
        last = seen.as<int>();
      }
    };
    const auto write = [&] {
      for (; written < 70; ++written) slot.overwrite(written + 1, hazards);
    };
    interleaving::run(seed, {read, read, write});
  });
}

Schema schema_with_refs() {
  Schema schema("s");
  const std::size_t x = schema.add("s", "x");
  schema.pull(schema.add("s", "pulled"), x);
  schema.push(x, schema.add("s", "pushed"));
  return schema;
}

// Every operation on a Cell, in contexts that exist and in new ones, and enough writes to reclaim.
void use_every_operation(State& state) {
  for (std::uint64_t i = 0; i < 10; ++i) {
    const Context context{i % 3};
    state.set("s", "x", i, context);
    for (const char* variable : {"x", "pulled", "pushed"})
      EXPECT_LT(state.get("s", variable, context).value_or(99).as<int>(), 10);
  }
  EXPECT_EQ(state.cell(0).status(Context{0}), SlotStatus::set);
  EXPECT_EQ(state.cell(0).contexts().size(), 3U);
  state.add_tag("tag");
  state.record({.node = "s.step"});
  EXPECT_EQ(state.tags().size(), 1U);
  EXPECT_FALSE(state.request_id().empty());
}

TEST(LockFreedom, WithOneThreadFrozenAtAnyPointInsideACellOperationTheOthersFinish) {
  const Schema schema = schema_with_refs();
  for_seeds(2, [&](std::uint64_t seed) {
    std::uint64_t points = 0;
    for (bool reached = true; reached; points += reached ? 1 : 0) {
      State state(schema);
      interleaving::Freeze freeze{points};
      bool first_ended = false;
      const auto first = [&] {
        use_every_operation(state);
        first_ended = true;
      };
      // They race it up to the freeze, and then do it all again.
      const auto other = [&] {
        use_every_operation(state);
        while (!freeze.happened && !first_ended) let_others_run();
        use_every_operation(state);
      };
      interleaving::run(3 + (3 * seed), {first, other, other}, &freeze);
      ASSERT_FALSE(freeze.blocked_the_others) << "frozen at its operation " << points;
      reached = freeze.happened;
    }
    EXPECT_GT(points, 200U);
  });
}

TEST(LockFreedom, ASpinLockWouldShow) {
  Atomic<bool> locked{false};
  interleaving::Freeze freeze{1};
  const auto pass = [&] {
    while (locked.exchange(true, std::memory_order_acquire)) let_others_run();
    locked.store(false, std::memory_order_release);
  };
  const auto pass_later = [&] {
    while (!freeze.happened) let_others_run();
    pass();
  };
  interleaving::run(0, {pass, pass_later}, &freeze);
  EXPECT_TRUE(freeze.blocked_the_others);
}

TEST(LockFreedom, AFrozenReaderHoldsBackOneValueAndNoMore) {
  for (std::uint64_t point = 0; point < 8; ++point) {
    HazardDomain hazards;
    Slot slot;
    const auto shared = std::make_shared<std::string>();
    slot.overwrite(Value::share(shared), hazards);
    interleaving::Freeze freeze{point};
    const auto read = [&] {
      for (int i = 0; i < 2; ++i) slot.load(hazards);
    };
    const auto write = [&] {
      while (!freeze.happened) let_others_run();
      for (int i = 0; i < 1000; ++i) slot.overwrite(Value::share(shared), hazards);
      EXPECT_LE(shared.use_count(), 20);
    };
    interleaving::run(point, {read, write}, &freeze);
  }
}

}  // namespace
}  // namespace cellflow::detail
