// Seeded random workflows against the serial interpreter. CELLFLOW_WORKFLOWS sets how many.
#include <algorithm>
#include <deque>
#include <iostream>
#include <map>
#include <random>
#include <set>

#include "runtime/random/program.hpp"
#include "runtime/random/world.hpp"
#include "support/child.hpp"
#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

constexpr std::uint64_t halves = 2;

std::vector<std::string> span_names(const Result& result) {
  std::vector<std::string> names;
  for (const Span& span : result.state().spans()) names.push_back(span.node + ' ' + span.context.to_string());
  std::ranges::sort(names);
  return names;
}

// What a stopped run did finish is what it would have given anyway.
void expect_part_of(const Result& result, const model::Ending& expected) {
  for (const auto& [name, text] : expected.outputs) {
    try {
      EXPECT_EQ(result.get<Value>(name).to_json(), text) << name;
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the stop came first
    }
  }
}

class RandomWorkflows : public testing::TestWithParam<std::uint64_t> {
 protected:
  struct Runtimes {
    Runtimes(std::size_t threads, const std::string& path)
        : plain({.threads = threads}),
          tracing({.threads = threads, .trace = {.level = TraceLevel::memory}}),
          storing({.threads = threads, .trace = {.path = path}}) {}

    Runtime plain;
    Runtime tracing;
    Runtime storing;
  };

  RandomWorkflows() {
    for (const std::size_t threads : {1U, 2U, 8U}) all.emplace_back(threads, folder.path(std::to_string(threads)));
  }

  void check_plain_runs(Runtimes& on, std::uint64_t seed, const Plan& plan, const model::Ending& expected) {
    const Inputs inputs{{"input", seed % 5}};
    // The first run forks everything, and later ones use what it measured.
    model::expect_ending(on.plain.run(plan, inputs), expected);
    model::expect_ending(seed % 4 < 2 ? on.plain.run(plan, inputs) : on.plain.submit(plan, inputs).get(), expected);
    const Result traced = (seed % 50 < 2 ? on.storing : on.tracing).run(plan, inputs, {.keep_frames = seed % 7 == 0});
    model::expect_ending(traced, expected);
    if (expected.anything_failed) return;
    EXPECT_EQ(span_names(traced), expected.spans);
    spans += expected.spans.size();
  }

  // Cancels it at up to three random calls, answers its pauses in a random order, and resumes it each time.
  void check_durable_run(Runtime& runtime, std::uint64_t seed, const Plan& plan, const model::Ending& expected) {
    std::mt19937_64 random(seed);
    const std::string id = std::to_string(seed);
    std::vector<Answer> answers;
    for (std::uint64_t attempt = 0, stops = 1 + (random() % 3);; ++attempt) {
      const std::stop_token stop =
          attempt < stops ? world.cancel_after(random() % (expected.mixes + 1)) : std::stop_token();
      const ResumeOptions next{.answers = std::exchange(answers, {}), .stop_token = stop};
      const Result result = attempt == 0        ? runtime.run(plan, {{"input", seed % 5}},
                                                              {.request_id = id, .stop_token = stop, .durable = true})
                            : random() % 2 == 0 ? runtime.resume(plan, id, next)
                                                : runtime.submit_resume(plan, id, next).get();
      if (!stop.stop_requested() && result.status() != RunStatus::paused) {
        model::expect_ending(result, expected);
        break;
      }
      expect_part_of(result, expected);
      cancels += result.status() == RunStatus::cancelled ? 1U : 0U;
      for (const Pause& pause : result.pauses()) {
        if (answers.empty() || random() % 4 != 0)
          answers.emplace_back(pause.node, pause.context, model::answer_to(pause.question.as<Int>()));
      }
      pauses += answers.size();
    }
    std::set<std::pair<std::string, Context>> saved;
    for (const Checkpoint& checkpoint : expected.anything_failed ? std::vector<Checkpoint>() : runtime.checkpoints(id))
      EXPECT_TRUE(saved.emplace(checkpoint.node, checkpoint.context).second) << checkpoint.node << " ran again";
    runtime.discard(id);
  }

  support::Folder folder;
  model::World world;
  std::deque<Runtimes> all;
  std::uint64_t spans = 0;
  std::uint64_t cancels = 0;
  std::uint64_t pauses = 0;
};

INSTANTIATE_TEST_SUITE_P(Halves, RandomWorkflows, testing::Range(std::uint64_t{0}, halves));

TEST_P(RandomWorkflows, AgreeWithTheSerialInterpreterThroughCancelsAndResumes) {
  const std::uint64_t count = support::setting("CELLFLOW_WORKFLOWS", support::sanitized ? 120 : 1000) / halves;
  std::uint64_t failures = 0;
  std::uint64_t takes = 0;
  std::map<model::Kind, std::uint64_t> executions;
  for (std::uint64_t seed = GetParam() * count; seed < (GetParam() + 1) * count && !HasFailure(); ++seed) {
    const model::Body program = model::generate(seed);
    const Plan plan = model::build(program, world);
    const model::Ending expected = model::interpret(program, static_cast<Int>(seed % 5));
    failures += expected.error.empty() ? 0U : 1U;
    takes += expected.takes;
    for (const auto& [kind, times] : expected.executions) executions[kind] += times;
    for (Runtimes& on : all) {
      SCOPED_TRACE("seed " + std::to_string(seed) + " on " + std::to_string(on.plain.threads()) + " threads");
      if (!model::may_pause(seed)) check_plain_runs(on, seed, plan, expected);
      check_durable_run(seed % 49 == 0 ? on.storing : on.plain, seed, plan, expected);
    }
  }
  std::cout << count << " workflows: " << failures << " failed, " << spans << " spans compared, " << cancels
            << " cancels, " << pauses << " answers\n";
  for (const std::uint64_t exercised : {failures, spans / 100, cancels, pauses, takes})
    EXPECT_GT(exercised, count / 50);
  for (int kind = 0; kind <= static_cast<int>(model::Kind::stage); ++kind)
    EXPECT_GT(executions[static_cast<model::Kind>(kind)], count / 50) << "kind " << kind;
}

}  // namespace
}  // namespace cellflow
