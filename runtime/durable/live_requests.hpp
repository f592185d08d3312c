#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/threads/stop_state.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {

class OpenWaits;

// The requests for durable runs that this Runtime is working on. A saved request that is not among them was
// interrupted. So a request stays here until the erasure of its row is committed.
//
// Threads:  any number.
// Progress: a mutex.
class LiveRequests {
  struct Known {
    std::uint64_t serial;
    std::stop_source cancels;
    std::shared_ptr<OpenWaits> waits{};
  };
  using ById = std::multimap<std::string, Known>;

 public:
  // One request, for as long as it lives.
  class Entry {
   public:
    // A `serial` of 0 asks for a new one. cancel() stops `stop`, which must outlive the Entry.
    Entry(LiveRequests& owner, const std::string& request_id, std::uint64_t serial, StopState& stop);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    std::uint64_t serial() const noexcept { return position_->second.serial; }
    bool is_cancelled() const noexcept { return position_->second.cancels.stop_requested(); }

    // From now on, open_waits() finds these.
    void take_answers_in(std::shared_ptr<OpenWaits> waits) noexcept;

   private:
    struct Cancel {
      void operator()() const noexcept { stop->request(StopState::Reason::cancel); }

      StopState* stop;
    };

    LiveRequests& owner_;
    ById::iterator position_;
    std::optional<std::stop_callback<Cancel>> on_cancel_;
  };

  bool has(const std::string& request_id) const;
  void cancel(const std::string& request_id);

  // Returns null unless an attempt of the run is going on.
  std::shared_ptr<OpenWaits> open_waits(const std::string& request_id) const;

  // These return the saved requests that were interrupted: of one run, and of all.
  std::vector<SavedRequest> interrupted(const CheckpointReader& store, const std::string& request_id);
  std::vector<SavedRequest> interrupted(const CheckpointReader& store);

 private:
  // The caller of these two holds mutex_. A null `request_id` stands for all.
  std::uint64_t next_serial() noexcept;
  void add_serials(const std::string* request_id, std::set<std::uint64_t>& serials) const;

  std::vector<SavedRequest> interrupted_of(const CheckpointReader& store, const std::string* request_id);

  mutable std::mutex mutex_;
  ById by_id_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace cellflow::detail
