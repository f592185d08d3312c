#include <algorithm>

#include "runtime/random/program.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(RandomGraphs, 1, 2, 8);

std::vector<std::string> span_names(const Result& result) {
  std::vector<std::string> names;
  for (const Span& span : result.state().spans()) names.push_back(span.node + ' ' + span.context.to_string());
  std::ranges::sort(names);
  return names;
}

TEST_P(RandomGraphs, AgreeWithTheSerialInterpreter) {
  Runtime tracing({.threads = GetParam(), .trace = {.level = TraceLevel::memory}});
  int failed_runs = 0;
  std::size_t spans = 0;
  for (std::uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    const model::Body program = model::generate(seed);
    const Plan plan = model::build(program);
    for (Int input = 0; input < 3; ++input) {  // the first run forks everything, and later ones use what it measured
      SCOPED_TRACE("seed " + std::to_string(seed) + ", input " + std::to_string(input));
      const model::Ending expected = model::interpret(program, input);
      model::expect_ending(runtime.run(plan, {{"input", input}}), expected);
      const Result traced = tracing.run(plan, {{"input", input}}, {.keep_frames = input == 1});
      model::expect_ending(traced, expected);
      failed_runs += expected.error.empty() ? 0 : 1;
      if (expected.anything_failed) continue;
      EXPECT_EQ(span_names(traced), expected.spans);
      spans += expected.spans.size();
    }
  }
  EXPECT_GT(failed_runs, 100) << "the programs should exercise failures";
  EXPECT_GT(spans, 20'000U) << "the programs should exercise loops";
}

}  // namespace
}  // namespace cellflow
