#include "runtime/calls/supervisor.hpp"

#include <algorithm>
#include <cellflow/detail/json_writer.hpp>
#include <exception>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "runtime/calls/http_client.hpp"
#include "runtime/calls/worker_pool.hpp"
#include "runtime/threads/process_mark.hpp"
#include "trace/writer/quiet_thread.hpp"

namespace cellflow::detail {

// The supervisor's thread, and all that it works on. The thread shares in owning this, since the last call that it ends
// can be what keeps the plan, and so the Supervisor, alive.
class Supervisor::Watcher {
 public:
  Watcher(const CallEvents& events, const std::shared_ptr<const Secrets>& secrets) : host_(events, secrets) {
    started_.set();
  }

  static std::shared_ptr<Watcher> start(const CallEvents& events, const std::shared_ptr<const Secrets>& secrets) {
    auto watcher = std::make_shared<Watcher>(events, secrets);
    watcher->thread_ = start_quiet_thread("cellflow-calls", [watcher] { watcher->run(); });
    return watcher;
  }

  // After fork(), the child has this object without its thread. The thread's share keeps it from being destroyed there.
  bool is_inherited() const noexcept { return started_.is_inherited(); }

  Executions& executions() noexcept { return executions_; }

  void ask(const std::shared_ptr<const WorkerProgram>& program, WorkerRequest request) {
    host_.loop.post([this, program, request = std::move(request)]() mutable {
      pools_.try_emplace(program.get(), host_, program).first->second.ask(std::move(request));
    });
  }

  void fetch(HttpRequest request, std::shared_ptr<PendingCall> call) {
    host_.loop.post([this, request = std::move(request), call = std::move(call)]() mutable {
      if (!http_) http_.emplace(host_);
      http_->start(std::move(request), std::move(call));
    });
  }

  void wait_for_programs() {
    const auto done = std::make_shared<std::promise<void>>();
    const std::future<void> future = done->get_future();
    host_.loop.post([this, done] { waiters_.push_back(done); });
    future.wait();
  }

  void quit() noexcept {
    try {
      host_.loop.post([this] { is_quitting_ = true; });
      if (thread_.get_id() != std::this_thread::get_id()) thread_.join();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the programs then end with this process
    }
    if (thread_.joinable()) thread_.detach();
  }

 private:
  void run() noexcept {
    for (;;) {
      try {
        host_.loop.run_once();
        if (waiters_.empty() && !is_quitting_) continue;
        for (auto& pool : pools_) pool.second.retire_idle_workers();
      } catch (const std::exception& error) {
        abandon_all(error);
      }
      const auto is_empty = [](const auto& pool) { return pool.second.is_empty(); };
      if (!executions_.is_idle() || !std::ranges::all_of(pools_, is_empty)) continue;
      if (http_ && !http_->is_idle()) continue;
      for (const auto& waiter : std::exchange(waiters_, {})) waiter->set_value();
      if (is_quitting_) return;
    }
  }

  // A handler throws only if this process lacks memory or the like. What it has left half done cannot be trusted.
  void abandon_all(const std::exception& error) noexcept {
    try {
      const std::string reason = std::string("cannot go on running programs: ") + error.what();
      host_.events.fault({.message = reason});
      executions_.abandon_all(reason);
      for (auto& pool : pools_) pool.second.abandon_all(reason);
      if (http_) http_->abandon_all(reason);
    } catch (const std::exception&) {
      pools_.clear();  // A call that is destroyed fails too.
      http_.reset();
    }
  }

  ProcessHost host_;
  Executions executions_{host_};
  std::map<const WorkerProgram*, WorkerPool> pools_;
  std::optional<HttpClient> http_;
  std::vector<std::shared_ptr<std::promise<void>>> waiters_;
  bool is_quitting_ = false;
  ProcessMark started_;
  std::thread thread_;
};

Supervisor::~Supervisor() {
  if (watcher_ && !watcher_->is_inherited()) watcher_->quit();
}

std::shared_ptr<Supervisor::Watcher> Supervisor::watcher(bool starts_one) {
  std::unique_lock lock(mutex_);
  if (watcher_ && watcher_->is_inherited()) watcher_.reset();
  try {
    if (!watcher_ && starts_one) watcher_ = Watcher::start(events_, secrets_);
  } catch (const std::exception& error) {
    lock.unlock();
    events_.fault({.message = std::string("no program can be started: ") + error.what()});
    throw;
  }
  return watcher_;
}

void Supervisor::execute(ExecRequest request, std::shared_ptr<PendingCall> call) {
  watcher(/*starts_one=*/true)->executions().start(std::move(request), std::move(call));
}

void Supervisor::ask(const std::shared_ptr<const WorkerProgram>& program, const Value& request,
                     std::shared_ptr<PendingCall> call) {
  const bool has_id = program->protocol != WorkerProgram::Protocol::in_order;
  // Relaxed: the numbers need only be distinct.
  const std::uint64_t id = has_id ? last_id_.fetch_add(1, std::memory_order_relaxed) + 1 : 0;
  std::string line = has_id ? R"({"id":)" + std::to_string(id) + R"(,"with":)" : "";
  std::string with;
  JsonWriter::exact(with).value(request);
  line.append(with).append(has_id ? "}\n" : "\n");
  watcher(/*starts_one=*/true)->ask(program, {.line = std::move(line), .id = id, .call = std::move(call)});
}

void Supervisor::fetch(HttpRequest request, std::shared_ptr<PendingCall> call) {
  watcher(/*starts_one=*/true)->fetch(std::move(request), std::move(call));
}

void Supervisor::wait_for_programs() {
  if (const std::shared_ptr<Watcher> running = watcher(/*starts_one=*/false)) running->wait_for_programs();
}

}  // namespace cellflow::detail
