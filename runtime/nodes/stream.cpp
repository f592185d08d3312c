// A stream is a pipeline of groups of items, each of at most StreamOptions::batch items. A job on the blocking pool
// reads groups while the window has room. Each group runs as a parallel map of its own. Another job hands the finished
// groups to the sink, in order.
#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "runtime/nodes/end_job.hpp"
#include "runtime/nodes/map.hpp"

namespace cellflow::detail {
namespace {

// Threads:  the two jobs, the last task of each group, and a stop. Each changes the state under the mutex, and then
//           advance() starts whatever that has made possible.
// Progress: a mutex, taken three times for each group and never for an item.
class Stream final : public CompoundTask {
 public:
  Stream(BlockRun& outer, std::uint32_t node)
      : CompoundTask(outer, node),
        outer_block_(outer),
        gates_(compound()),
        reader_(std::make_shared<EndJob>([this] { read(); }, [this] { note_job_ended(reading_); })),
        writer_(std::make_shared<EndJob>([this] { write(); }, [this] { note_job_ended(writing_); })) {}

  Task* resume(TaskRunner& runner) noexcept override {
    if (begin()) {
      try {
        set_up();
      } catch (...) {
        gates_.release_values();
        return fail(runner, current_failure());
      }
      std::unique_lock lock(mutex_);
      started_ = true;
      advance(lock);
      return nullptr;
    }
    on_stop_.reset();
    gates_.release_values();
    for (ItemGroup* group : groups_) group->forget();
    groups_.clear();
    Value failure = failure_.is_null() ? std::move(source_failure_) : std::move(failure_);
    source_failure_ = {};
    failure_ = {};
    if (!failure.is_null()) return fail(runner, failure);
    publish(0, static_cast<std::int64_t>(items_read_));
    return succeed(runner);
  }

 private:
  class ItemGroup final : public MapLoop {
   public:
    explicit ItemGroup(Stream& stream)
        : MapLoop(stream.outer_block_, stream.index(), &stream.gates_), stream_(stream) {}

    Task& prepare(Value items, std::size_t count, std::uint64_t first) noexcept {
      items_ = std::move(items);
      part_ = {&items_, first};
      size = count;
      finished = false;
      return *start_within(stream_, stream_.span_id());
    }

    void forget() noexcept {
      items_ = {};
      outputs = {};
      failure = {};
    }

    std::size_t size = 0;
    Value outputs;  // the results up to the first item that has none; null if that is no results at all
    Value failure;
    bool finished = false;

   private:
    // Relaxed: first_failed_ is only a hint, which spares the work of the groups that come after a failure.
    std::size_t set_up() override {
      const std::size_t count = part_.first < stream_.first_failed_.load(std::memory_order_relaxed) ? size : 0;
      results_.resize(count);
      return count;
    }

    bool excludes(std::uint64_t index) const noexcept override {
      if (part_.first > stream_.first_failed_.load(std::memory_order_relaxed)) return true;  // Relaxed: see set_up().
      return MapLoop::excludes(index);
    }

    Task* conclude(TaskRunner& /*runner*/, Value error, std::size_t done) noexcept override {
      try {
        results_.resize(done);
        if (done != 0) outputs = std::move(results_.finish()[0]);
      } catch (...) {
        error = current_failure();
      }
      results_.discard();
      items_ = {};
      failure = std::move(error);
      stream_.note_finished(*this);
      return nullptr;
    }

    Stream& stream_;
    Value items_;
  };

  const StreamOptions& options() const noexcept { return compound().stream_options; }
  BlockingPool& pool() const noexcept { return run().waits.blocking_pool(); }

  void set_up() {
    gates_.open(*this, options().window);
    stop_reading_ = make_stop_source();
    items_read_ = 0;
    items_held_ = 0;
    started_ = false;
    source_ended_ = false;
    over_ = false;
    first_failed_.store(UINT64_MAX, std::memory_order_relaxed);  // Relaxed: see ItemGroup::set_up().
    on_stop_.emplace(stop().token(), [this] {
      std::unique_lock lock(mutex_);
      if (failure_.is_null()) end_with(cancellation());
      advance(lock);
    });
  }

  // The caller of the functions from here to launch() holds mutex_.

  bool can_read() const noexcept { return !source_ended_ && options().window - items_held_ >= options().batch; }
  bool can_write() const noexcept { return failure_.is_null() && !groups_.empty() && groups_.front()->finished; }

  void end_source(Value failure) noexcept {
    if (source_ended_) return;
    source_ended_ = true;
    source_failure_ = std::move(failure);
  }

  void end_with(Value failure) noexcept {
    failure_ = std::move(failure);
    first_failed_.store(0, std::memory_order_relaxed);  // Relaxed: see ItemGroup::set_up().
    end_source({});
    // Some groups will now run none of their items.
    for (StageGate& gate : gates_.all())
      gate.close(StageGate::Entry::cancelled, [this](Task& task) { run().tasks.post(task); });
  }

  void start_job(const std::shared_ptr<EndJob>& job, bool& busy) noexcept {
    try {
      job->settings = run().waits.job_settings();
      pool().submit(job);
      busy = true;
    } catch (...) {
      end_with(current_failure());
    }
  }

  // Starts or withdraws the two jobs, and ends the stream if nothing is left to do. It releases the lock, after which
  // the stream may have ended on another thread.
  void advance(std::unique_lock<std::mutex>& lock) noexcept {
    if (!started_ || over_) return;
    if (!writing_ && can_write()) start_job(writer_, writing_);
    if (!reading_ && can_read()) start_job(reader_, reading_);
    if (reading_ && source_ended_ && pool().withdraw(*reader_)) reading_ = false;
    if (writing_ && !failure_.is_null() && pool().withdraw(*writer_)) writing_ = false;
    const bool over = source_ended_ && !reading_ && !writing_ && running_ == 0;
    over_ = over;
    std::stop_source interrupt = reading_ && source_ended_ ? stop_reading_ : std::stop_source(std::nostopstate);
    lock.unlock();
    interrupt.request_stop();
    if (over) run().tasks.post(*this);
  }

  void launch(Value items) {
    const std::size_t count = compound().lists[0].reader->size(items);
    if (count > options().batch) {
      throw Error("the source gave " + std::to_string(count) + " items when it was asked for at most " +
                  std::to_string(options().batch));
    }
    // A source that gives nothing because it was asked to stop has not come to its end.
    if (count == 0) end_source(stop().stopped() ? cancellation() : Value());
    if (source_ended_) return;
    if (spare_.empty()) {
      spare_.reserve(2 * (all_groups_.size() + 1));
      spare_.push_back(all_groups_.emplace_back(std::make_unique<ItemGroup>(*this)).get());
    }
    ItemGroup& group = *groups_.emplace_back(spare_.back());
    spare_.pop_back();
    run().tasks.post(group.prepare(std::move(items), count, items_read_));
    items_read_ += count;
    items_held_ += count;
    ++running_;
  }

  // The functions below lock mutex_ themselves.

  void note_job_ended(bool& busy) noexcept {
    std::unique_lock lock(mutex_);
    busy = false;
    advance(lock);
  }

  void note_finished(ItemGroup& group) noexcept {
    std::unique_lock lock(mutex_);
    group.finished = true;
    --running_;
    if (!group.failure.is_null()) {
      // Relaxed, in both: see ItemGroup::set_up().
      first_failed_.store(std::min(first_failed_.load(std::memory_order_relaxed), group.part().first),
                          std::memory_order_relaxed);
      end_source({});
    }
    advance(lock);
  }

  // Both jobs go on while there is work, unless another job needs the thread.
  void read() noexcept {
    const Value& source = compound().lists[0].list.in(outer_view().levels);
    const std::stop_token stop_token = stop_reading_.get_token();
    std::unique_lock lock(mutex_);
    for (bool first = true; can_read() && (first || !pool().has_waiting()); first = false) {
      lock.unlock();
      try {
        Value items = compound().ends->read(source, options().batch, stop_token);
        lock.lock();
        launch(std::move(items));
      } catch (...) {
        if (!lock) lock.lock();
        end_source(current_failure());
      }
    }
  }

  void write() noexcept {
    const Value& sink = compound().sink.in(outer_view().levels);
    std::unique_lock lock(mutex_);
    for (bool first = true; can_write() && (first || !pool().has_waiting()); first = false) {
      ItemGroup& group = *groups_.front();
      lock.unlock();
      Value failure = std::move(group.failure);
      try {
        if (!group.outputs.is_null()) compound().ends->write(sink, std::move(group.outputs), stop().token());
        if (failure.is_null() && stop().stopped()) failure = cancellation();  // the sink may have left some out
      } catch (...) {
        failure = current_failure();
      }
      group.forget();
      lock.lock();
      groups_.pop_front();
      spare_.push_back(&group);  // launch() has reserved room for every group, so this cannot throw
      items_held_ -= group.size;
      if (!failure.is_null()) end_with(std::move(failure));
      advance(lock);
      lock.lock();
    }
  }

  BlockRun& outer_block_;
  StageGates gates_;
  std::mutex mutex_;
  bool reading_ = false;
  bool writing_ = false;
  const std::shared_ptr<EndJob> reader_;
  const std::shared_ptr<EndJob> writer_;
  std::stop_source stop_reading_{std::nostopstate};
  std::vector<std::unique_ptr<ItemGroup>> all_groups_;
  std::vector<ItemGroup*> spare_;
  std::deque<ItemGroup*> groups_;  // read and not yet written, in order
  std::size_t running_ = 0;        // how many of those have not finished
  std::size_t items_held_ = 0;
  std::uint64_t items_read_ = 0;
  bool started_ = false;
  bool source_ended_ = false;
  bool over_ = false;
  Value failure_;         // the first failure in the order of the items
  Value source_failure_;  // the source's failure, which counts as coming after every item
  std::atomic<std::uint64_t> first_failed_{UINT64_MAX};
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace

std::unique_ptr<CompoundTask> make_stream(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<Stream>(outer, node);
}

}  // namespace cellflow::detail
