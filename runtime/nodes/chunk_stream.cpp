// A stream of chunks. A job on the blocking pool reads chunks, and another writes blocks of results in order. Lanes do
// all that lies between: each is a task that takes one chore after another from the ChunkWork.
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "runtime/nodes/chunk_items.hpp"
#include "runtime/nodes/chunk_work.hpp"
#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/end_job.hpp"

namespace cellflow::detail {
namespace {

// Threads:  the lanes, the two jobs and a stop. Each changes the state under the mutex, and then advance() starts
//           whatever that has made possible.
// Progress: a mutex, taken once for each chore. It is taken for an item only if the item waits, or leaves its tile.
class ChunkStream final : public CompoundTask, private Cutoff {
 public:
  ChunkStream(BlockRun& outer, std::uint32_t node)
      : CompoundTask(outer, node),
        reader_(std::make_shared<EndJob>([this] { read_chunks(); }, [this] { note_job_ended(reading_); })),
        writer_(std::make_shared<EndJob>([this] { write_blocks(); }, [this] { note_job_ended(writing_); })) {}

  Task* resume(TaskRunner& runner) noexcept override {
    if (begin()) return start_execution(runner);
    on_stop_.reset();
    const auto items = static_cast<std::int64_t>(work_->items_admitted());
    work_.reset();
    const Value failure = failure_.is_null() ? std::move(input_failure_) : std::move(failure_);
    if (!failure.is_null()) return fail(runner, failure);
    publish(0, items);
    return succeed(runner);
  }

 private:
  using Kind = ChunkWork::Kind;

  class Lane final : public Task {
   public:
    explicit Lane(ChunkStream& stream) noexcept : stream_(stream) {}

    // After take_turn() has returned false, the stream may have ended on another thread.
    Task* resume(TaskRunner& runner) noexcept override {
      for (;;) {
        if (chore) {
          if (Task* inner = work(runner)) return inner;
        }
        if (!stream_.take_turn(*this)) return nullptr;
        if (runner.should_yield()) return runner.yield(*this);
      }
    }

    // The stream gives the lane its chore and, for tiles, the means to run them. The rest is the chore's outcome.
    std::optional<ChunkWork::Chore> chore;
    std::unique_ptr<ChunkTiles> tiles;
    std::vector<ChunkWork::Part> parts;
    std::unique_ptr<ItemChunk> rest_of_chunk;
    Value failure;
    Ticks started = 0;  // 0 until the chore has begun

   private:
    Task* work(TaskRunner& runner) noexcept {
      const bool begins = started == 0;
      if (begins) started = ticks_now();
      try {
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): resume() has checked it
        const ChunkWork::Chore& own = *chore;
        if (own.kind == Kind::singles) return run_singles(runner, own, begins);
        if (own.kind == Kind::tiles) run_tiles(runner, own.range);
        if (own.kind == Kind::split) own.range.chunk->items->split();
        if (own.kind == Kind::admit) admit(*own.range.chunk);
      } catch (...) {
        failure = stream_.current_failure();
      }
      return nullptr;
    }

    void admit(ChunkWork::Chunk& chunk) {
      failure = std::move(chunk.failure);
      if (failure.is_null()) rest_of_chunk = chunk.items->admit();
    }

    void run_tiles(TaskRunner& runner, const ChunkWork::Range& range) {
      if (!tiles) tiles = std::make_unique<ChunkTiles>(stream_);
      tiles->run(runner, range, parts);
    }

    Task* run_singles(TaskRunner& runner, const ChunkWork::Chore& own, bool begins) {
      if (!singles_) singles_ = std::make_unique<ChunkSingles>(stream_, static_cast<const Cutoff&>(stream_));
      if (begins) singles_->begin(own);
      if (Task* inner = singles_->proceed(runner, *this, parts)) return inner;
      failure = singles_->take_cancellation();
      return nullptr;
    }

    ChunkStream& stream_;
    std::unique_ptr<ChunkSingles> singles_;
  };

  // Once the stream has failed, the items that are queued for a resource are not started.
  // Relaxed, here and where the flag is set: it is only a hint that spares work.
  bool excludes(std::uint64_t /*index*/) const noexcept override { return has_failed_.load(std::memory_order_relaxed); }

  ChunkEnds& ends() const noexcept { return *read<ChunkInput>(compound().lists[0].list.in(outer_view().levels)).ends; }
  BlockingPool& pool() const noexcept { return run().waits.blocking_pool(); }

  Task* start_execution(TaskRunner& runner) noexcept {
    const bool items_wait = block(0).waits;
    const std::size_t most_singles = items_wait ? compound().stream_options.window : run().threads;
    most_lanes_ = items_wait ? most_singles + run().threads : run().threads;
    failure_ = {};
    has_failed_.store(false, std::memory_order_relaxed);  // Relaxed: see excludes().
    input_failure_ = {};
    started_ = false;
    input_ended_ = false;
    over_ = false;
    try {
      work_ = std::make_unique<ChunkWork>(
          ChunkWork::Limits{.uses_tiles = run().allows_tiles(compound().tile_form),
                            .items_wait = items_wait,
                            .threads = run().threads,
                            .most_singles = most_singles,
                            .singles_ahead = items_wait && ends().may_stop_at_a_failure() ? most_singles : UINT64_MAX,
                            .chunks_ahead = 16 + (4 * run().threads)});
      stop_reading_ = make_stop_source();
      on_stop_.emplace(stop().token(), [this] {
        std::unique_lock lock(mutex_);
        end_with(cancellation());
        advance(lock);
      });
    } catch (...) {
      return fail(runner, current_failure());
    }
    std::unique_lock lock(mutex_);
    started_ = true;
    advance(lock);
    return nullptr;
  }

  // The caller of the functions from here to advance() holds mutex_.

  // The items before a failure of the input still run, and are written.
  void end_input(Value failure) noexcept {
    if (!input_ended_) input_failure_ = std::move(failure);
    input_ended_ = true;
  }

  // No further chore starts, and nothing more is written.
  void end_with(Value failure) noexcept {
    if (failure_.is_null()) failure_ = std::move(failure);
    has_failed_.store(true, std::memory_order_relaxed);  // Relaxed: see excludes().
    input_ended_ = true;
  }

  bool can_write() const noexcept { return failure_.is_null() && work_->can_write(); }

  // Waking the writer after each short chore would take a core from the lanes too often. While a chore is left, its end
  // brings another call of advance(). If items wait, that may take long, and only a lane that is starting is sure to.
  bool is_time_to_write() const noexcept {
    constexpr Ticks shortest_pause = 1000 * ticks_per_microsecond;
    const bool advances_soon = block(0).waits ? lane_is_starting_ : work_->has_chore();
    return !advances_soon || ticks_between(last_write_, ticks_now()) >= shortest_pause;
  }

  void account_for(Lane& lane, const ChunkWork::Chore& chore) {
    Value failure = std::move(lane.failure);
    if (chore.kind == Kind::split) {
      work_->finish_split(chore, std::move(failure));
    } else if (chore.kind == Kind::admit && !failure.is_null()) {
      // This chunk comes before anything that the reader has met.
      input_failure_ = std::move(failure);
      input_ended_ = true;
      work_->drop_arrived_chunks();
    } else if (chore.kind == Kind::admit) {
      work_->finish_admit(chore, std::move(lane.rest_of_chunk));
    } else if (!failure.is_null()) {
      end_with(std::move(failure));
    } else {
      work_->finish_items(chore, lane.parts, ticks_between(lane.started, ticks_now()));
    }
    if (lane.tiles) spare_tiles_.push_back(std::move(lane.tiles));
  }

  void assign_chore(Lane& lane) {
    if (!failure_.is_null()) return;
    lane.chore = work_->take_chore();
    if (!lane.chore || lane.chore->kind != Kind::tiles || spare_tiles_.empty()) return;
    lane.tiles = std::move(spare_tiles_.back());
    spare_tiles_.pop_back();
  }

  // Only one lane at a time is on its way to a thread. So there are as many lanes as threads and waiting items need.
  void start_lane_if_needed() {
    if (lane_is_starting_ || busy_lanes_ == most_lanes_ || !failure_.is_null() || !work_->has_chore()) return;
    if (idle_lanes_.empty()) {
      idle_lanes_.reserve(2 * (lanes_.size() + 1));  // so that a lane can always become idle again
      idle_lanes_.push_back(lanes_.emplace_back(std::make_unique<Lane>(*this)).get());
    }
    lane_is_starting_ = true;
    ++busy_lanes_;
    run().tasks.post(*idle_lanes_.back());
    idle_lanes_.pop_back();
  }

  void start_reader() {
    reader_->settings = run().waits.job_settings();
    pool().submit(reader_);
    reading_ = true;
  }

  // Starts what can start, and ends the stream if nothing is left to do. It releases the lock, after which the stream
  // may have ended on another thread.
  void advance(std::unique_lock<std::mutex>& lock) noexcept {
    if (!started_ || over_) {
      lock.unlock();
      return;
    }
    bool starts_writer = false;
    try {
      start_lane_if_needed();
      if (!reading_ && !input_ended_ && work_->should_read()) start_reader();
      starts_writer = !writing_ && can_write() && is_time_to_write();
    } catch (...) {
      end_with(current_failure());
    }
    if (starts_writer) {
      writing_ = true;
      last_write_ = ticks_now();
    }
    if (reading_ && input_ended_ && pool().withdraw(*reader_)) reading_ = false;
    if (writing_ && !failure_.is_null() && pool().withdraw(*writer_)) writing_ = false;
    const bool is_idle = !reading_ && !writing_ && busy_lanes_ == 0;
    const bool over = input_ended_ && is_idle && (!failure_.is_null() || work_->is_drained());
    over_ = over;
    std::stop_source interrupt = reading_ && input_ended_ ? stop_reading_ : std::stop_source(std::nostopstate);
    lock.unlock();
    interrupt.request_stop();
    if (over) run().tasks.post(*this);
    if (starts_writer) start_writer();
  }

  // The functions below lock mutex_ themselves.

  // The writer's thread often runs at once, in place of this one, and would then only wait for the mutex. So it is
  // woken outside the mutex. `writing_` is set already, which keeps the stream from ending.
  void start_writer() noexcept {
    try {
      writer_->settings = run().waits.job_settings();
      pool().submit(std::shared_ptr(writer_));
    } catch (...) {
      std::unique_lock lock(mutex_);
      writing_ = false;
      end_with(current_failure());
      advance(lock);
    }
  }

  // Takes the outcome of the lane's chore, if it has one, and gives it the next. Returns false if the lane is now idle.
  bool take_turn(Lane& lane) noexcept {
    // This is destroyed after the lock is released, since it may free a chunk.
    const std::optional<ChunkWork::Chore> finished = std::exchange(lane.chore, std::nullopt);
    std::unique_lock lock(mutex_);
    if (!finished) lane_is_starting_ = false;
    try {
      if (finished) account_for(lane, *finished);
      assign_chore(lane);
    } catch (...) {
      end_with(current_failure());
    }
    lane.parts.clear();
    lane.started = 0;
    const bool has_chore = lane.chore.has_value();
    if (!has_chore) {
      idle_lanes_.push_back(&lane);
      --busy_lanes_;
    }
    advance(lock);
    return has_chore;
  }

  void note_job_ended(bool& busy) noexcept {
    std::unique_lock lock(mutex_);
    busy = false;
    advance(lock);
  }

  // Both jobs go on while there is work, unless another job needs the thread.
  void read_chunks() noexcept {
    const std::stop_token stop_token = stop_reading_.get_token();
    std::unique_lock lock(mutex_);
    for (bool first = true; !input_ended_ && work_->has_room_for_chunk() && (first || !pool().has_waiting());
         first = false) {
      lock.unlock();
      try {
        std::unique_ptr<ItemChunk> chunk = ends().read(stop_token);
        lock.lock();
        if (!chunk) end_input({});
        if (!input_ended_) work_->add_chunk(std::move(chunk));
      } catch (...) {
        if (!lock) lock.lock();
        end_input(current_failure());
      }
      advance(lock);
      lock.lock();
    }
  }

  void write_blocks() noexcept {
    try {
      while (write_next_block() && !pool().has_waiting()) {
      }
      ends().flush(stop().token());
    } catch (...) {
      const std::lock_guard lock(mutex_);
      end_with(current_failure());
    }
  }

  bool write_next_block() {
    std::unique_lock lock(mutex_);
    if (!can_write()) return false;
    std::unique_ptr<ResultBlock> block = work_->take_block();
    lock.unlock();
    const std::size_t bytes = block->bytes();
    block->write(stop().token());
    block.reset();
    lock.lock();
    work_->note_written(bytes);
    advance(lock);
    return true;
  }

  std::mutex mutex_;
  bool reading_ = false;
  bool writing_ = false;
  const std::shared_ptr<EndJob> reader_;
  const std::shared_ptr<EndJob> writer_;
  std::stop_source stop_reading_{std::nostopstate};
  std::unique_ptr<ChunkWork> work_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<Lane*> idle_lanes_;
  std::vector<std::unique_ptr<ChunkTiles>> spare_tiles_;  // a tile never waits, so there are no more than threads
  std::size_t most_lanes_ = 1;
  std::size_t busy_lanes_ = 0;
  Ticks last_write_ = 0;
  bool lane_is_starting_ = false;
  bool started_ = false;
  bool input_ended_ = false;
  bool over_ = false;
  Value failure_;
  std::atomic<bool> has_failed_{false};
  Value input_failure_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace

std::unique_ptr<CompoundTask> make_chunk_stream(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<ChunkStream>(outer, node);
}

}  // namespace cellflow::detail
