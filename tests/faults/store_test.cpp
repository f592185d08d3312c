// The database on a disk that fills up or fails, and with damaged bytes.
#include <fstream>
#include <iostream>
#include <set>

#include "faults/disk.hpp"
#include "support/child.hpp"
#include "support/stores.hpp"

namespace cellflow {
namespace {

using support::FaultyDisk;

// Takes a store through every kind of write. A step returns once it is acknowledged, and otherwise throws.
class Life : public testing::Test, protected Ledger {
 protected:
  Plan summing(bool asks) const {
    Graph g(asks ? "asking" : "summing");
    g.use_memory(manager);
    const auto doubled =
        g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) { return g.node("twice", twice, x); });
    const auto sum = g.reduce("sum", doubled, 0, std::plus());
    g.update("log", sum);
    g.update("add", asks ? g.pause<Int>("ask", sum) : sum);
    return g.compile();
  }

  static void expect_status(const Result& result, RunStatus status) {
    if (result.status() != status) throw TraceError(error_of(result));
  }

  Result answer(Runtime& runtime) const {
    ResumeOptions options;
    for (const Pause& pause : runtime.saved_run("ask").value_or(SavedRun()).pauses)
      options.answers.emplace_back(pause.node, pause.context, 100);
    return runtime.resume(asking, "ask", options);
  }

  static RuntimeOptions options(const support::Folder& folder) {
    return {.threads = 2, .trace = {.path = folder.path()}, .checkpoints = {.survive_power_loss = true}};
  }

  std::string sessions(Runtime& runtime) const {
    std::string text;
    for (const char* id : {"s", "t"}) {
      const Session session = runtime.session(id, manager);
      text += session.memory().to_value().to_json() + " of " + std::to_string(session.history().size()) + ' ' +
              session.paused_run().value_or("") + '\n';
    }
    return text;
  }

  const FaultyDisk disk;
  const Plan plan = summing(false);
  const Plan asking = summing(true);
  const Inputs inputs{{"xs", counting(5)}};
  static constexpr std::size_t steps_to_the_pause = 4;
  const std::vector<std::function<void(Runtime&)>> steps{
      [&](Runtime& runtime) { runtime.session("s", manager).update("add", 1); },
      [&](Runtime& runtime) {
        expect_status(runtime.run(plan, inputs, {.request_id = "job", .session_id = "s", .durable = true}),
                      RunStatus::ok);
      },
      [&](Runtime& runtime) { runtime.fork("job", 3, {.request_id = "copy"}); },
      [&](Runtime& runtime) {
        expect_status(runtime.run(asking, inputs, {.request_id = "ask", .session_id = "t"}), RunStatus::paused);
      },
      [&](Runtime& runtime) { expect_status(answer(runtime), RunStatus::ok); },
      [&](Runtime& runtime) { runtime.discard("copy"); },
      [&](Runtime& runtime) {
        expect_status(runtime.submit(plan, {{"xs", counting(600)}}, {.user_id = "traced"}).get(), RunStatus::ok);
        runtime.flush();
      },
      [&](Runtime& runtime) { runtime.session("s", manager).rollback(1, {.override_rules = true}); },
      [&](Runtime& runtime) { runtime.prune(Time::clock::now()); }};
};

class FailingDisk : public Life, public testing::WithParamInterface<FaultyDisk::Fault> {
 protected:
  // All but the work that is unfinished.
  std::string stored(Runtime& runtime, const support::Folder& folder) const {
    std::string text = sessions(runtime);
    for (const SavedRun& run : runtime.saved_runs()) {
      if (run.status == RunStatus::ok || run.request_id == "copy") text += run.request_id + ' ';
    }
    return text + support::Sql(folder.path())
                      .rows(
                          "SELECT count(*) FROM runs JOIN spans ON run_id = id WHERE user_id = 'traced' AND "
                          "runs.status = 'ok'")
                      .at(0);
  }

  // How many steps were acknowledged.
  std::size_t live(const support::Folder& folder) {
    std::size_t done = 0;
    try {
      Runtime runtime(options(folder));
      for (; done < steps.size(); ++done) steps[done](runtime);
      runtime.shutdown();
    } catch (const TraceError& error) {
      EXPECT_THAT(error.what(), AllOf(HasSubstr(folder.path()), testing::ContainsRegex("disk|unable to open")));
    }
    return done;
  }

  void sweep(std::int64_t first) {
    for (std::int64_t operation = first; !HasFailure(); operation += support::sanitized ? 5 : 1) {
      SCOPED_TRACE("operation " + std::to_string(operation));
      const support::Folder folder;
      FaultyDisk::set(GetParam(), operation);
      const std::size_t done = live(folder);
      if (!FaultyDisk::has_failed()) {
        std::cout << "the steps take " << operation << " operations\n";
        return;
      }
      stopped_at.insert(done);
      FaultyDisk::set(FaultyDisk::Fault::none);
      expect_recovery(folder, done);
    }
  }

  void expect_recovery(const support::Folder& folder, std::size_t done) {
    Runtime runtime(options(folder));
    ASSERT_THAT(support::Sql(folder.path()).rows("PRAGMA integrity_check"), ElementsAre("ok"));
    // A step that failed may have been committed all the same; and a prune, which is last, in part.
    const std::string found = stored(runtime, folder);
    if (done < steps.size() && found == after[done + 1]) ++done;
    if (done + 1 != steps.size()) {
      ASSERT_EQ(found, after[done]);
    }
    for (; done < steps.size(); ++done) steps[done](runtime);
    EXPECT_EQ(stored(runtime, folder), after.back());
  }

  Texts after;  // each number of steps
  std::set<std::size_t> stopped_at;
};

INSTANTIATE_TEST_SUITE_P(Faults, FailingDisk, testing::Values(FaultyDisk::Fault::full, FaultyDisk::Fault::one_failure),
                         [](const auto& test) {
                           return test.param == FaultyDisk::Fault::full ? "full" : "one_failure";
                         });

TEST_P(FailingDisk, AtAnyOperationIsReportedAndLosesNothingThatWasAcknowledged) {
  {
    const support::Folder folder;
    Runtime runtime(options(folder));
    after.push_back(stored(runtime, folder));
    for (const auto& step : steps) {
      step(runtime);
      after.push_back(stored(runtime, folder));
    }
  }
  // A sweep can pass over a short step, by its stride or since timing decides how writes are batched.
  for (std::int64_t first = 0; first < 10 && stopped_at.size() <= steps.size(); ++first) sweep(first);
  EXPECT_EQ(stopped_at.size(), steps.size() + 1) << "every step should have been hit, and the closing";
}

TEST_F(Life, GoesOnInTheSameRuntimeOnceTheDiskIsBackAndSaysWhatWasLost) {
  const support::Folder folder;
  Runtime runtime(options(folder));
  steps[0](runtime);
  FaultyDisk::set(FaultyDisk::Fault::full);
  EXPECT_THAT(thrown<TraceError>([&] { steps[1](runtime); }), HasSubstr("disk"));
  FaultyDisk::set(FaultyDisk::Fault::none);
  ASSERT_TRUE(eventually([&] { return thrown<TraceError>([&] { steps[1](runtime); }) == "nothing was thrown"; }));
  EXPECT_THAT(thrown<TraceError>([&] { runtime.flush(); }), AllOf(HasSubstr("disk"), HasSubstr("missing")));
  for (const auto& step : std::span(steps).subspan(2, 5)) step(runtime);
  EXPECT_EQ(runtime.session("s", manager).memory().get(count), 21);
  EXPECT_EQ(runtime.session("t", manager).memory().get(count), 100);
}

class DamagedFile : public Life {
 protected:
  std::string make() const {
    Runtime runtime(options(original));
    for (const auto& step : std::span(steps).first(steps_to_the_pause)) step(runtime);
    return original.path();
  }
  // What a user would go on to compute from it.
  std::string use(const support::Folder& folder) const {
    Runtime runtime(options(folder));
    std::string text = sessions(runtime);
    for (const Result& result : {runtime.run(plan, inputs, {.request_id = "job", .session_id = "s", .durable = true}),
                                 runtime.resume(plan, "copy"), answer(runtime)}) {
      expect_status(result, RunStatus::ok);
      text += result.memory().to_value().to_json();
    }
    runtime.shutdown();
    return text + sessions(runtime);
  }

  static constexpr std::size_t page_size = 8192;
  const support::Folder original;
  const std::string sound = support::read_file(make());
  const std::string expected = use(original);
  const std::size_t index_page = static_cast<std::size_t>(
      support::Sql(original.path())
          .number("SELECT rootpage - 1 FROM sqlite_master WHERE type = 'index' AND tbl_name = 'stored_checkpoints'"));
};

TEST_F(DamagedFile, ADamagedKeyDoesNotPassForARowThatIsNotThere) {
  int keys = 0;
  for (std::size_t at = index_page * page_size;
       (at = sound.find("workflow.count", at + 1)) < (index_page + 1) * page_size; ++keys) {
    for (const char letter : {'a', 'z'}) {
      const support::Folder folder;
      std::ofstream(folder.path(), std::ios::binary) << std::string(sound).replace(at, 1, 1, letter);
      EXPECT_THAT(thrown<TraceError>([&] { use(folder); }), HasSubstr("damaged")) << "byte " << at;
    }
  }
  EXPECT_EQ(keys, 2);
}

TEST_F(DamagedFile, AFlippedBitIsAnErrorOrChangesNoResult) {
  const std::uint64_t stride = support::setting("CELLFLOW_STRIDE", support::sanitized ? 97 : 11);
  int refused = 0;
  int hidden = 0;
  for (std::size_t at = 0, in_use = 0; at < sound.size(); ++at) {
    if (sound[at] == 0 || in_use++ % stride != 0) continue;
    const support::Folder folder;
    std::string damaged = sound;
    damaged[at] = static_cast<char>(static_cast<unsigned char>(damaged[at]) ^ (1U << (at % 8)));
    std::ofstream(folder.path(), std::ios::binary) << damaged;
    std::string outcome;
    const std::string refusal = thrown([&] { outcome = use(folder); });
    const bool is_named = refusal.find(folder.path()) != std::string::npos;
    refused += is_named ? 1 : 0;
    if (is_named || outcome == expected) continue;

    // All that is left is an index that has lost a whole row, which only a pass over the file can find.
    ++hidden;
    const support::Folder again;
    std::ofstream(again.path(), std::ios::binary) << damaged;
    Texts verdict;
    thrown<std::runtime_error>([&] { verdict = support::Sql(again.path()).rows("PRAGMA integrity_check"); });
    EXPECT_NE(verdict, Texts{"ok"}) << "byte " << at;
    EXPECT_EQ(at / page_size, index_page) << "byte " << at;
  }
  std::cout << refused << " were refused, and " << hidden << " hid a row\n";
  EXPECT_GT(refused, 10);
}

}  // namespace
}  // namespace cellflow
