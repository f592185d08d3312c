// The queue of the executor, and how its threads go to sleep and are woken.
#include <algorithm>
#include <array>

#include "interleaving/stamped.hpp"
#include "runtime/threads/event_count.hpp"
#include "runtime/threads/linked_queue.hpp"

namespace cellflow::detail {
namespace {

struct Letter : QueueLinks<Letter> {
  explicit Letter(std::int64_t written) : number(written) {}

  interleaving::Stamped number;
};

// Two threads send three letters each, numbered from 0 and from 3. Readers free each letter at once.
struct Mailbox {
  static constexpr std::size_t letters = 6;

  void send_from(std::int64_t first) {
    for (std::int64_t number = first; number < first + 3; ++number) {
      queue.push(*new Letter(number));
      news.notify();
    }
  }

  // Sequentially consistent, here and in read(): `all_read` is a condition of the EventCount.
  bool is_done() const noexcept { return all_read.load(std::memory_order_seq_cst); }

  void read(EventCount::Wait how) {
    while (!is_done()) {
      news.wait_until([&] { return !queue.empty() || is_done(); }, how);
      const std::unique_ptr<Letter> letter(queue.pop());
      if (!letter) continue;
      const std::int64_t number = letter->number.read();
      numbers.push_back(number);
      if (numbers.size() == letters) all_read.store(true, std::memory_order_seq_cst);
      if (!queue.empty() || is_done()) news.notify();
    }
  }

  std::vector<interleaving::Work> threads(std::size_t readers) {
    std::vector<interleaving::Work> all{[this] { send_from(0); }, [this] { send_from(3); }};
    all.emplace_back([this] { read(EventCount::Wait::watch_first); });
    all.resize(2 + readers, [this] { read(EventCount::Wait::sleep_at_once); });
    return all;
  }

  LinkedQueue<Letter> queue;
  EventCount news;
  Atomic<bool> all_read{false};
  std::vector<std::int64_t> numbers;
};

TEST(Interleaved, EachItemOfAQueueIsTakenOnceAndNoReaderSleepsOnBesideIt) {
  interleaving::for_seeds(1500, [](std::uint64_t seed) {
    Mailbox mailbox;
    interleaving::run(seed, mailbox.threads(3));
    std::ranges::sort(mailbox.numbers);
    EXPECT_EQ(mailbox.numbers, (std::vector<std::int64_t>{0, 1, 2, 3, 4, 5}));
  });
}

TEST(Interleaved, OneReaderGetsEachSendersItemsInOrder) {
  interleaving::for_seeds(500, [](std::uint64_t seed) {
    Mailbox mailbox;
    interleaving::run(seed, mailbox.threads(1));
    std::ranges::stable_partition(mailbox.numbers, [](std::int64_t number) { return number < 3; });
    EXPECT_EQ(mailbox.numbers, (std::vector<std::int64_t>{0, 1, 2, 3, 4, 5}));
  });
}

TEST(Interleaved, AThreadThatIsFrozenInsideAQueueStopsNoOther) {
  bool reached = true;
  for (std::uint64_t point = 0; reached; ++point) {
    LinkedQueue<Letter> queue;
    interleaving::Freeze freeze{point};
    bool first_ended = false;
    const auto push_and_pop = [&] {
      for (std::int64_t number = 0; number < 3; ++number) queue.push(*new Letter(number));
      while (const Letter* letter = queue.pop()) delete letter;
    };
    const auto first = [&] {
      push_and_pop();
      first_ended = true;
    };
    const auto other = [&] {
      while (!freeze.happened && !first_ended) let_others_run();
      push_and_pop();
    };
    interleaving::run(point, {first, other, other}, &freeze);
    ASSERT_FALSE(freeze.blocked_the_others) << "frozen at its operation " << point;
    EXPECT_TRUE(queue.empty());
    reached = freeze.happened;
  }
}

// Returns in how many of 300 interleavings the waiter sleeps for ever, if `announce` sets its flag.
int lost_wake_ups(const std::function<void(Atomic<bool>&, EventCount&)>& announce) {
  int lost = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Atomic<bool> flag{false};
    EventCount event;
    const auto is_set = [&] { return flag.load(std::memory_order_seq_cst); };  // As an EventCount demands.
    const auto wait = [&] { event.wait_until(is_set, EventCount::Wait::sleep_at_once); };
    if (interleaving::loses_a_wake_up(seed, {wait, [&] { announce(flag, event); }})) ++lost;
  }
  return lost;
}

TEST(Interleaved, APlantedLostWakeUpIsCaught) {
  const auto correct = [](Atomic<bool>& flag, EventCount& event) {
    flag.store(true, std::memory_order_seq_cst);  // As an EventCount demands.
    event.notify();
  };
  const auto too_early = [](Atomic<bool>& flag, EventCount& event) {
    event.notify();
    flag.store(true, std::memory_order_seq_cst);  // As above.
  };
  const auto too_weak = [](Atomic<bool>& flag, EventCount& event) {
    flag.store(true, std::memory_order_release);  // This is the fault: the load in notify() can pass it.
    event.notify();
  };
  EXPECT_EQ(lost_wake_ups(correct), 0);
  EXPECT_GT(lost_wake_ups(too_early), 0);
  EXPECT_GT(lost_wake_ups(too_weak), 0);
}

}  // namespace
}  // namespace cellflow::detail
