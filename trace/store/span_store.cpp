#include "trace/store/span_store.hpp"

#include <algorithm>
#include <atomic>
#include <cellflow/duration.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "trace/store/checksum.hpp"
#include "trace/store/run_progress.hpp"

namespace cellflow::detail {
namespace {

std::string tags_json(const std::vector<std::string>& tags) {
  std::string text;
  JsonWriter json(text);
  json.array(tags, [&](const std::string& tag) { json.string(tag); });
  return text;
}

}  // namespace

SpanStore::SpanStore(const std::string& path, Duration lock_timeout, bool survive_power_loss)
    : database_(path, lock_timeout),
      plans_(database_.connection()),
      insert_run_(
          database_.connection(),
          "INSERT INTO stored_runs (id, status, error, tags, duration_ns, dropped_spans, totals, spans, plan_id,"
          " request_id, session_id, user_id, start_ns, threads, traceparent)"
          " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
      update_run_(database_.connection(),
                  "UPDATE stored_runs SET status = ?2, error = ?3, tags = ?4, duration_ns = ?5, dropped_spans = ?6,"
                  " totals = ?7, spans = ?8 WHERE id = ?1"),
      insert_spans_(database_.connection(), "INSERT INTO stored_spans VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"),
      insert_part_(database_.connection(), "INSERT OR IGNORE INTO stored_parts VALUES (?, ?, ?, ?, ?, ?)"),
      update_losses_(database_.connection(), "UPDATE stored_losses SET runs = runs + ?, spans = spans + ?") {
  if (survive_power_loss) database_.connection().execute("PRAGMA synchronous = FULL");
}

std::int64_t SpanStore::first_free_run_id() {
  return database_.connection().integer("SELECT seq FROM sqlite_sequence WHERE name = 'stored_runs'") + 1;
}

Connection& SpanStore::begin() {
  if (!in_transaction_) {
    in_transaction_ = true;
    // The transaction is immediate, because upgrading a deferred one would ignore the busy timeout.
    database_.connection().execute("BEGIN IMMEDIATE");
  }
  return database_.connection();
}

RunProgress& SpanStore::mark_changed(RunInfo& run) {
  begin();
  if (!run.progress) {
    run.progress = std::make_unique<RunProgress>();
    run.progress->plan = plans_.plan(run.shape);
    // Release: pairs with the acquire in SpanRow::try_format().
    run.stored_plan.store(run.progress->plan.get(), std::memory_order_release);
  }
  if (!run.progress->changed) {
    run.progress->changed = true;
    changed_.push_back(&run);
  }
  return *run.progress;
}

void SpanStore::add(std::span<const TraceEvent> events, std::uint32_t thread, const SpanRow* row) {
  if (row != nullptr) return add_formatted_spans(events, thread, *row);
  while (!events.empty()) {
    const TraceEvent& first = events.front();
    std::size_t count = 1;
    if (first.kind == TraceEvent::Kind::span) {
      while (count < events.size() && events[count].run == first.run && events[count].kind == first.kind) ++count;
      add_spans(events.first(count), thread);
    } else if (stores(*first.run)) {
      mark_changed(*first.run);
    }
    events = events.subspan(count);
  }
}

void SpanStore::add_spans(std::span<const TraceEvent> spans, std::uint32_t thread) {
  RunInfo& run = *spans.front().run;
  if (!stores(run)) return;
  RunProgress& progress = mark_changed(run);
  const auto first_stored = std::ranges::find_if(spans, &TraceEvent::is_span);
  if (first_stored != spans.end()) row_.start(*first_stored);
  for (const TraceEvent& span : spans) {
    const std::int64_t name_id = progress.count(span, plans_);
    if (span.is_span()) row_.append(span, name_id);
    if (span.form == TraceEvent::Form::part)
      insert_part_.run(run.id, thread, span.start_ns, name_id, span.parent_id, span.duration_ns);
  }
  if (first_stored == spans.end()) return;
  row_.finish();
  insert_row(run, thread, row_);
}

void SpanStore::add_formatted_spans(std::span<const TraceEvent> spans, std::uint32_t thread, const SpanRow& row) {
  RunInfo& run = *spans.front().run;
  if (!stores(run)) return;
  RunProgress& progress = mark_changed(run);
  for (const TraceEvent& span : spans) progress.count(span, plans_);
  insert_row(run, thread, row);
}

void SpanStore::insert_row(const RunInfo& run, std::uint32_t thread, const SpanRow& row) {
  const SpanRow::Summary& summary = row.summary();
  const std::string_view text = row.text();
  const std::int64_t base_id = row.base_id();
  const std::int64_t base_ns = run.start_ns + row.base_ns();
  insert_spans_.run(run.id, thread, base_id, base_ns, summary.first_ns, summary.last_ns, summary.failures,
                    checksum({run.id, thread, base_id, base_ns, summary.first_ns, summary.last_ns,
                              static_cast<std::int64_t>(summary.failures)},
                             {text}),
                    text);
  write_behind_.add(text.size());
}

void SpanStore::close(RunInfo& run) {
  if (stores(run)) mark_changed(run).closing = true;
}

void SpanStore::add_losses(std::uint64_t runs, std::uint64_t spans) {
  begin();
  update_losses_.run(runs, spans);
}

void SpanStore::write_run(const RunInfo& run) {
  RunProgress& progress = *run.progress;
  const bool ended = progress.closing;
  const std::string_view status = ended ? run.status : "running";
  const std::string* error = ended && !run.error.empty() ? &run.error : nullptr;
  const std::string tags = tags_json(ended ? run.last_tags : run.first_tags);
  const std::int64_t* duration = ended ? &run.duration_ns : nullptr;
  // Relaxed: the count publishes nothing, and the run_end event orders its final value.
  const std::uint64_t dropped = run.dropped_spans.load(std::memory_order_relaxed);
  const std::string totals = progress.totals_json();
  if (progress.has_row) {
    update_run_.run(run.id, status, error, tags, duration, dropped, totals, progress.spans);
  } else {
    progress.has_row = true;
    insert_run_.run(run.id, status, error, tags, duration, dropped, totals, progress.spans, progress.plan->id,
                    run.ids.request, run.ids.session, run.ids.user, run.start_ns, run.threads,
                    run.traceparent.empty() ? nullptr : &run.traceparent);
  }
  progress.changed = false;
}

void SpanStore::commit(bool pruned) {
  if (!in_transaction_) return;
  // Writing in order of id appends to the table, rather than splitting its pages.
  std::ranges::sort(changed_, {}, &RunInfo::id);
  for (const RunInfo* run : changed_) write_run(*run);
  changed_.clear();
  if (pruned) {
    plans_.prune();
    database_.connection().execute("DELETE FROM stored_parts WHERE run_id NOT IN (SELECT id FROM stored_runs)");
    database_.connection().execute("PRAGMA incremental_vacuum");
  }
  database_.connection().execute("COMMIT");
  in_transaction_ = false;
}

}  // namespace cellflow::detail
