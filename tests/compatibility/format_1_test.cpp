// A database of format version 1, which every release must open whole. Neither it nor what is expected here may change.
#include "compatibility/format_1.hpp"

#include <filesystem>

#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

class FormatOne : public testing::Test, protected shop::Shop {
 protected:
  FormatOne() { std::filesystem::copy_file(CELLFLOW_COMPATIBILITY "/format-1.db", folder.path()); }

  support::Folder folder;
};

TEST_F(FormatOne, ItsRunsAndSpansRead) {
  const TraceReader trace(folder.path());
  std::vector<std::string> runs;
  for (const TracedRun& run : trace.runs()) runs.push_back(run.workflow + ' ' + std::string(to_string(run.status)));
  EXPECT_THAT(runs,
              ElementsAre("labels crashed", "greeting failed", "checkout paused", "checkout failed", "checkout ok"));
  EXPECT_THAT(trace.run(1).tags, ElementsAre("web", "priced"));
  EXPECT_EQ(trace.run(1).user_id, "ada");
  const NodeStats price = trace.stats(1).nodes.at(1);
  EXPECT_EQ(std::tuple(price.node, price.spans, price.prompt_tokens, price.cost),
            std::tuple("checkout.each.price", 2, 6, 0.5));
  const Span failure = trace.failures(2).at(0);
  EXPECT_EQ(failure.error + failure.inputs, R"(a negative price{"each.item":{"item":"void","cents":-1}})");
}

TEST_F(FormatOne, ItsSessionHasEveryVersion) {
  Runtime runtime({.trace = {.path = folder.path()}});
  const Session session = runtime.session("ada", manager);
  EXPECT_EQ(session.memory().get(name), "Ada");
  EXPECT_THAT(session.memory().get(paid), ElementsAre(1100, 0, 40));
  EXPECT_THAT(session.memory_at(2).get(paid), ElementsAre(1100, 0));
  const std::vector<SessionVersion> history = session.history();
  ASSERT_EQ(history.size(), 3U);
  EXPECT_EQ(history[1].source, "small");
  EXPECT_THAT(history[2].firings, ElementsAre(RuleFiring{"never_decreases", "workflow.largest",
                                                         RuleFiring::Action::repaired, 1100, 40, 1100}));
  EXPECT_EQ(session.paused_run(), "large");
}

TEST_F(FormatOne, ItsDurableRunsGoOnAndRepeatNothing) {
  Runtime runtime({.trace = {.path = folder.path()}});
  EXPECT_THAT(runtime.resume(checkout(), "small").get<Ints>("figures"), ElementsAre(2, 1100, 0));
  EXPECT_EQ(runtime.saved_run("large").value_or(SavedRun()).pauses.at(0).question, 250.0);
  const Result result = runtime.resume(checkout(), "large", {.answers = {{"checkout.route.discount", "main", 500}}});
  EXPECT_THAT(result.get<Ints>("figures"), ElementsAre(1, 25'000, -500));
  EXPECT_THAT(runtime.session("ada", manager).memory().get(paid), ElementsAre(1100, 0, 40, 25'000, -500));
  EXPECT_EQ(runtime.resume(greeting(CELLFLOW_COMPATIBILITY, true), "hello").get<std::string>("all"), "a! b!");
  EXPECT_THAT(calls, ElementsAre("checkout.refund main", "greeting.each.loud [1]"));
}

}  // namespace
}  // namespace cellflow
