// The trace queue's barrier.
#include <algorithm>

#include "interleaving/stamped.hpp"
#include "trace/writer/trace_queue.hpp"

namespace cellflow::detail {
namespace {

struct Traffic {
  void produce() {
    for (int claims = 0; claims < 2; ++claims) {
      const TraceQueue::Claim buffer(queue.buffers());
      for (int i = 0; i < 7; ++i) push(buffer);
    }
  }

  void push(const TraceQueue::Claim& buffer) {
    const std::size_t id = spans.size();
    spans.push_back({interleaving::now()});
    TraceEvent record{.id = id};
    record.need_detail().error.resize(30'000);  // so that every third record fills its block
    if (queue.push(buffer, std::move(record))) spans[id].accepted = interleaving::now();
    // As a run's end would: whoever asks for a flush has come after the push. Release: pairs with flush().
    pushes.fetch_add(1, std::memory_order_release);
  }

  void flush() {
    pushes.load(std::memory_order_acquire);  // Acquire: see push().
    std::vector<std::size_t> due;
    for (std::size_t id = 0; id < spans.size(); ++id) {
      if (const auto accepted = spans[id].accepted; accepted && interleaving::happened_before_now(*accepted))
        due.push_back(id);
    }
    queue.sweep([&](std::span<TraceEvent> records, std::uint32_t /*thread*/, const SpanRow* /*row*/) {
      for (const TraceEvent& record : records) {
        EXPECT_TRUE(interleaving::happened_before_now(spans.at(record.id).made)) << "it is read beside its making";
        ++spans.at(record.id).consumed;
      }
    });
    for (const std::size_t id : due) EXPECT_EQ(spans[id].consumed, 1) << "span " << id;
  }

  // Returns how many were dropped.
  std::ptrdiff_t check(std::uint64_t seed) {
    const auto producer = [&] { produce(); };
    const auto consumer = [&] {
      for (int i = 0; i < 12; ++i) flush();
    };
    interleaving::run(seed, {[&] {
                        for (const std::size_t thread : {interleaving::spawn(producer), interleaving::spawn(producer),
                                                         interleaving::spawn(consumer)})
                          interleaving::join(thread);
                        flush();
                      }});
    for (const Pushed& span : spans) EXPECT_EQ(span.consumed, span.accepted ? 1 : 0);
    return std::ranges::count(spans, 0, &Pushed::consumed);
  }

  struct Pushed {
    interleaving::Moment made;
    std::optional<interleaving::Moment> accepted{};
    int consumed = 0;
  };

  TraceQueue queue;
  std::vector<Pushed> spans{};
  Atomic<int> pushes{0};
};

TEST(Interleaved, AFlushFindsAllThatWasPushedBeforeItExactlyOnce) {
  interleaving::for_seeds(
      500, [](std::uint64_t seed) { EXPECT_EQ(Traffic{TraceQueue(100, WhenFull::wait, [] {})}.check(seed), 0); });
}

TEST(Interleaved, AFullQueueLosesOnlyWhatItSaysItDrops) {
  std::ptrdiff_t dropped = 0;
  interleaving::for_seeds(
      300, [&](std::uint64_t seed) { dropped += Traffic{TraceQueue(1, WhenFull::drop, [] {})}.check(seed); });
  EXPECT_GT(dropped, 0);
}

}  // namespace
}  // namespace cellflow::detail
