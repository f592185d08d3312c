// Allocations that fail, in nodes and anywhere else in a run; and exceptions that are no std::exception.
#include <iostream>

#include "faults/allocator.hpp"
#include "faults/disk.hpp"
#include "support/child.hpp"
#include "support/stores.hpp"

namespace cellflow {
namespace {

AT_THREADS(OutOfMemory, 1, 2, 8);

TEST_P(OutOfMemory, InANodeFailsThatIterationAlone) {
  const auto grow = [](Int size) { return Ints(static_cast<std::size_t>(size)).size(); };
  constexpr Int too_many = Int{1} << 50U;
  g.output("sizes", g.map_collect("each", g.constant(Ints{1, too_many, 3}),
                                  [&](const Ref<Int>& x) { return g.node("grow", grow, x); }));
  const auto sizes = run().get<Collected<std::size_t>>("sizes");
  ASSERT_EQ(sizes.failure_count(), 1U);
  EXPECT_STREQ(sizes[1].error()->what(), "g.each.grow at [1]: out of memory");
  EXPECT_EQ(sizes[2].value(), 3U);
}

enum class Way : std::uint8_t { plain, waiting, submitted, durable_in_memory, composed, traced, durable };

// Sums the list through a take, a stage, a race and a recursion.
Ref<Int> composed_sum(Graph& g, const Ref<Ints>& sizes) {
  Graph last("last");
  const auto list = last.input<Ints>("list");
  const auto of_the_rest = [&] {
    const auto rest = last.node("rest", [](const Ints& all) { return Ints(all.begin() + 1, all.end()); }, list);
    return last.call<Int>("again", itself(), {{"list", rest.take()}});
  };
  last.output("item",
              last.branch("step",
                          when(last.node(
                                   "is_long", [](const Ints& all) { return all.size() > 1; }, list),
                               of_the_rest),
                          otherwise([&] { return last.node("only", [](const Ints& all) { return all[0]; }, list); })));
  const auto sums = g.map("sums", sizes.take(), [&](const Ref<Int>& size) {
    const auto same = g.race("race", [&] { return size; }, delayed(1h, [&] { return size; }));
    return g.in_order("stage", carry(Int{0}), [&](const Ref<Int>& before) {
      const auto sum = g.node("add", std::plus(), before, same);
      return carry(sum).yield(sum);
    });
  });
  return g.call<Int>("last", last.compile(), {{"list", sums}});
}

class NoMemoryAnywhere : public testing::TestWithParam<Way>, protected Ledger {
 protected:
  Plan make_plan() const {
    Graph g("g");
    g.use_memory(manager);
    const auto spell = [](NodeContext& node, Int x) {
      node.add_tag("a tag that is too long to be inline");
      keep_busy(20us);
      return std::string(40, static_cast<char>('a' + x));
    };
    const auto sizes = g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) {
      const auto left = g.node("left", spell, x);
      auto right = g.node("right", spell, x);
      auto one = g.constant(Int{1});
      if (GetParam() != Way::plain) {
        right.blocking().timeout(1h).uses("place");
        one = g.async_node<Int>("one", [](const Completion<Int>& done) { done(1); }).retry({.backoff = 1us});
      }
      const auto size = g.node(
          "join", [](const std::string& a, const std::string& b) { return static_cast<Int>((a + b).size()); }, left,
          right);
      return g.while_loop(
          "up", carry(size), [](Int v) { return v < 82; },
          [&](const Ref<Int>& v) { return g.node("add", std::plus(), v, one); });
    });
    g.update("add", GetParam() == Way::composed ? composed_sum(g, sizes) : g.reduce("sum", sizes, 0, std::plus()));
    return g.compile();
  }

  // Whether it succeeded. Otherwise it has said why.
  bool attempt(Runtime& runtime, long first_failure, long failures) {
    std::optional<Result> result;
    const long before = support::allocations();
    support::fail_allocations(first_failure, failures);
    try {
      result = GetParam() == Way::submitted ? runtime.submit(plan, inputs, options).get()
                                            : runtime.run(plan, inputs, options);
    } catch (const std::exception& error) {
      support::fail_allocations(0, 0);
      EXPECT_THAT(error.what(), testing::ContainsRegex("bad_alloc|out of memory"));
    }
    support::fail_allocations(0, 0);
    allocations = support::allocations() - before;
    if (!result) return false;
    if (result->ok()) {
      EXPECT_EQ(result->memory().get(count), 3 * 82);
    } else {
      EXPECT_THAT(error_of(*result), HasSubstr("out of memory"));
    }
    return result->ok();
  }

  void expect_recovery(std::unique_ptr<Runtime>& runtime, const RuntimeOptions& given) {
    if (thrown<std::exception>([&] { runtime->flush(); }) != "nothing was thrown") {  // the writer was hit
      runtime.reset();
      runtime = std::make_unique<Runtime>(given);
    }
    EXPECT_TRUE(attempt(*runtime, 0, 0));
    EXPECT_EQ(runtime->session("s", manager).version(), durable ? 1U : 0U);
    runtime->flush();
    if (!given.trace.path.empty()) {
      EXPECT_EQ(support::Sql(given.trace.path).number("SELECT count(*) FROM runs WHERE status = 'running'"), 0);
    }
  }

  const bool durable = GetParam() == Way::durable || GetParam() == Way::durable_in_memory;
  const support::FaultyDisk without_syncs;
  const Plan plan = make_plan();
  const Inputs inputs{{"xs", counting(3)}};
  const RunOptions options =
      durable ? RunOptions{.request_id = "job", .session_id = "s", .durable = true} : RunOptions();
  long allocations = 0;
};

INSTANTIATE_TEST_SUITE_P(
    Ways, NoMemoryAnywhere,
    testing::Values(Way::plain, Way::waiting, Way::submitted, Way::durable_in_memory, Way::composed, Way::traced,
                    Way::durable),
    [](const auto& test) {
      return (std::array{"plain", "waiting", "submitted", "durable_in_memory", "composed", "traced", "durable"}.at(
          test.index));
    });

TEST_P(NoMemoryAnywhere, GivesTheRightResultOrSaysSoAndTheNextRunIsSound) {
  const bool stores = GetParam() >= Way::traced;
  int failed = 0;
  for (long first = 0; !HasFailure(); first += !stores ? 1 : support::sanitized ? 11 : 3) {
    for (const long failures : {1, 40}) {
      SCOPED_TRACE(std::to_string(failures) + " from allocation " + std::to_string(first));
      const support::Folder folder;
      const RuntimeOptions given{
          .threads = 3,
          .trace = {.path = stores ? folder.path() : "", .level = stores ? TraceLevel::values : TraceLevel::off},
          .resources = {{"place", 1}}};
      auto runtime = std::make_unique<Runtime>(given);
      failed += attempt(*runtime, first, failures) ? 0 : 1;
      if (allocations < first) {
        std::cout << failed << " runs failed, in " << first << " allocations\n";
        EXPECT_GT(failed, 10);
        return;
      }
      expect_recovery(runtime, given);
    }
  }
}

TEST(NoMemoryInASession, LeavesNoUpdateToCommitBehindTheNext) {
  const support::FaultyDisk without_syncs;
  const Ledger ledger;
  const std::string text = "note";
  for (long first = 0, used = 1; first < used && !HasFailure(); ++first) {
    const support::Folder folder;
    Runtime runtime({.threads = 1, .trace = {.path = folder.path()}});
    Session session = runtime.session("s", ledger.manager);
    session.update("add", 1);
    const long before = support::allocations();
    support::fail_allocations(first, 1);
    bool writer_was_hit = false;
    try {
      session.update("note", text);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as it may
    } catch (const TraceError&) {
      writer_was_hit = true;
    }
    support::fail_allocations(0, 0);
    used = std::max(used, support::allocations() - before + 1);
    if (writer_was_hit) continue;
    const Memory acknowledged = session.update("add", 1).memory;
    EXPECT_EQ(session.memory().to_value(), acknowledged.to_value()) << "allocation " << first;
  }
}

struct Odd {};

TEST(Exceptions, OfAnyTypeFailTheirNodeWhereverTheyAreThrown) {
  const Ledger ledger;
  const auto odd = []() -> Int { throw Odd(); };
  const auto odd_of = [=](Int /*value*/) { return odd(); };
  using Declare = std::function<void(Graph&, const Ref<Int>&)>;
  const std::vector<Declare> places{
      [=](Graph& g, const Ref<Int>& x) { g.node("n", odd_of, x); },
      [=](Graph& g, const Ref<Int>& x) { g.node("n", odd_of, x).blocking().retry({.backoff = 0s}); },
      [=](Graph& g, const Ref<Int>& /*x*/) { g.async_node("n", [=](const Completion<>& /*done*/) { odd(); }); },
      [=](Graph& g, const Ref<Int>& /*x*/) {
        g.async_node("n", [](const Completion<>& done) { done.fail(std::make_exception_ptr(Odd())); });
      },
      [=](Graph& g, const Ref<Int>& x) { g.node("n", refuse, x).fallback(odd); },
      [=](Graph& g, const Ref<Int>& x) {
        g.node("n", refuse, x).retry({.when = [=](const Failure& /*why*/) { return odd() == 0; }});
      },
      [=](Graph& g, const Ref<Int>& x) {
        g.reduce("n", g.gather("all", std::vector{x, x}), 0, [=](Int /*a*/, Int /*b*/) { return odd(); });
      },
      [=](Graph& g, const Ref<Int>& x) {
        g.while_loop("n", carry(x), [=](Int /*v*/) { return odd() == 0; }, [](const Ref<Int>& v) { return v; });
      },
      [=](Graph& g, const Ref<Int>& /*x*/) {
        g.stream(
            "n", g.constant(Source<Int>([=] { return std::optional(odd()); })), [](const Ref<Int>& v) { return v; },
            g.constant(Sink<Int>(twice)));
      },
      [=](Graph& g, const Ref<Int>& /*x*/) {
        g.stream(
            "n", g.constant(Source<Int>([] { return std::optional<Int>(1); })), [](const Ref<Int>& v) { return v; },
            g.constant(Sink<Int>(odd_of)));
      },
      [&](Graph& g, const Ref<Int>& x) {
        MemoryManager manager = ledger.manager;
        manager.add_handler("odd", {"working"}, [=](const Memory& memory, Int /*value*/) { return odd(), memory; });
        g.use_memory(manager);
        g.update("odd", x);
      }};
  Runtime runtime({.threads = 2, .trace = {.level = TraceLevel::memory}});
  for (std::size_t i = 0; i < places.size(); ++i) {
    Graph g("g");
    places[i](g, g.constant(Int{1}));
    const Result result = runtime.run(g.compile());
    ASSERT_THAT(error_of(result), testing::ContainsRegex("^g\\.[a-z_.]+ at .*: .*an exception of type .*Odd")) << i;
    EXPECT_THROW(std::rethrow_exception(result.error()->cause()), Odd) << i;
  }
}

}  // namespace
}  // namespace cellflow
