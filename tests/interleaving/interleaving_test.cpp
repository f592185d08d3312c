// Only one thread runs at a time here, so the tests' own variables need no synchronisation.
#include <gtest/gtest.h>

#include <cellflow/detail/slot.hpp>

#include "hazard.hpp"
#include "scheduler/join_counter.hpp"
#include "trace_queue.hpp"

namespace cellflow::detail {
namespace {

constexpr std::uint64_t seeds = 400;

TEST(Interleaving, AReaderOfASlotNeverGetsAValueOlderThanItsReadOrAFreedOne) {
  for (std::uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    HazardDomain hazards;
    Slot slot;
    slot.publish(0);
    int written = 0;
    const auto read = [&] {
      for (int i = 0; i < 20; ++i) {
        const int before = written;
        const int seen = slot.load(hazards).value.as<int>();
        EXPECT_TRUE(seen >= before && seen <= written + 1) << "seed " << seed;
      }
    };
    const auto write = [&] {
      for (; written < 80; ++written) slot.overwrite(written + 1, hazards);
    };
    interleaving::run(seed, {read, read, write});
  }
}

TEST(Interleaving, ExactlyOneArrivalIsTheLastAndAllOthersCameBefore) {
  for (std::uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    JoinCounter counter;
    counter.reset(3);
    int arrived = 0;
    std::vector<int> seen_by_last;
    const auto arrive = [&] {
      ++arrived;
      if (counter.arrive()) seen_by_last.push_back(arrived);
    };
    const auto fork_and_arrive = [&] {
      counter.expect_another();
      arrive();
      arrive();
    };
    interleaving::run(seed, {arrive, arrive, fork_and_arrive});
    EXPECT_EQ(seen_by_last, std::vector{4}) << "seed " << seed;
  }
}

TEST(Interleaving, ASweepFindsAllThatWasPushedBeforeItExactlyOnce) {
  constexpr std::size_t each = 12;
  for (std::uint64_t seed = 0; seed < seeds && !HasFailure(); ++seed) {
    TraceQueue queue(100, WhenFull::wait, [] {});
    std::vector<std::uint64_t> pushed;
    std::vector<int> consumed(2 * each);
    std::uint64_t next_id = 0;
    const auto produce = [&] {
      const TraceQueue::Claim buffer(queue.buffers());
      for (std::size_t i = 0; i < each; ++i) {
        const std::uint64_t id = next_id++;
        Record record{.id = id};
        record.need_detail().error.resize(30'000);  // so that every third record fills its block
        EXPECT_TRUE(queue.push(buffer, std::move(record)));
        pushed.push_back(id);
      }
    };
    const auto flush = [&] {
      const std::size_t before = pushed.size();
      queue.sweep([&](std::span<Record> records, std::uint32_t /*thread*/) {
        for (const Record& record : records) ++consumed[record.id];
      });
      for (const std::uint64_t id : std::span(pushed).first(before)) EXPECT_EQ(consumed[id], 1) << "seed " << seed;
    };
    const auto keep_flushing = [&] {
      for (int i = 0; i < 12; ++i) flush();
    };
    interleaving::run(seed, {produce, produce, keep_flushing});
    flush();
  }
}

}  // namespace
}  // namespace cellflow::detail
