#include "runtime/mpi/rank.hpp"

#include <string>
#include <utility>

#include "runtime/cli/commands.hpp"
#include "runtime/cli/process_limits.hpp"

namespace cellflow::detail {

namespace {
using Clock = std::chrono::steady_clock;
using Kind = Message::Kind;
}  // namespace

void Rank::catch_signals() { signals_ = detail::catch_signals(); }

// A second signal ends the job at once, unless it comes so soon that it may be the first one, forwarded by a launcher.
// Rank 0 waits only briefly for the others, because Open MPI 5 kills a rank 250 ms after its SIGTERM and rank 0 still
// has to commit.
void Rank::note_signal(int signal) {
  using namespace std::chrono_literals;
  if (signal_ != 0) {
    if (Clock::now() > signalled_at_ + 1s) Transport::abort_job(static_cast<int>(exit_for_signal(signal)));
    return;
  }
  signal_ = signal;
  signalled_at_ = Clock::now();
  transport_.send({0, Kind::signalled, std::to_string(signal)});
  give_up_at_ = signalled_at_ + (transport_.rank() == 0 ? 150ms : 5s);
  if (transport_.rank() != 0) runner_.cancel();
}

void Rank::poll_once(const Handler& coordinator) {
  using namespace std::chrono_literals;
  runner_.check_progress();
  std::optional<Message> message = transport_.receive();
  if (!message) transport_.wait(signals_);
  const int signal = take_signal(signals_);
  if (signal != 0) note_signal(signal);
  if (!message) return;
  // The coordinator gives up before the rank that got the signal does.
  if (message->kind == Kind::signalled && !give_up_at_) give_up_at_ = Clock::now() + 3s;
  if (message->kind == Kind::stopped) ++stopped_ranks_;
  if (message->is_for_coordinator()) {
    coordinator(std::move(*message));
  } else {
    runner_.handle(std::move(*message));
  }
}

bool Rank::has_given_up() const noexcept { return give_up_at_ && Clock::now() > *give_up_at_; }

void Rank::serve() {
  catch_signals();
  while (!runner_.has_reported_stopped()) {
    if (has_given_up()) Transport::abort_job(static_cast<int>(exit_for_signal(signal_)));
    poll_once({});
  }
}

void Rank::stop_all(const Handler& coordinator) {
  if (!stopping_) {
    stopping_ = true;
    for (int rank = 0; rank < transport_.ranks(); ++rank) transport_.send({rank, Kind::stop});
  }
  while (stopped_ranks_ < transport_.ranks() && !has_given_up()) poll_once(coordinator);
}

void Rank::leave(int status) {
  if (transport_.rank() == 0) {
    stop_all([](const Message& /*too_late*/) {});
    if (stopped_ranks_ < transport_.ranks()) Transport::abort_job(status);
  }
  transport_.close();
}

}  // namespace cellflow::detail
