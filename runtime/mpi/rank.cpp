#include "runtime/mpi/rank.hpp"

#include "runtime/cli/commands.hpp"
#include "runtime/cli/process_limits.hpp"

namespace cellflow::detail {

namespace {
using Clock = std::chrono::steady_clock;
using Kind = Message::Kind;
}  // namespace

void Rank::catch_signals() { signals_ = detail::catch_signals(); }

// A second signal ends the job at once, unless it is so soon that a launcher may have passed on the first.
// mpirun kills a rank one second after its SIGTERM, and rank 0 has yet to commit.
void Rank::note_signal(int signal) {
  using namespace std::chrono_literals;
  if (signal_ != 0) {
    if (Clock::now() > signalled_at_ + 1s) Transport::end_the_job(static_cast<int>(exit_for_signal(signal)));
    return;
  }
  signal_ = signal;
  signalled_at_ = Clock::now();
  post_.send({0, Kind::signalled, std::to_string(signal)});
  give_up_at_ = signalled_at_ + (post_.rank() == 0 ? 300ms : 5s);
  if (post_.rank() != 0) executor_.halt();
}

void Rank::step(const Handler& coordinator) {
  using namespace std::chrono_literals;
  executor_.tend();
  std::optional<Message> message = post_.receive();
  if (!message) post_.wait(signals_);
  if (const int signal = take_signal(signals_); signal != 0) note_signal(signal);
  if (!message) return;
  if (message->kind == Kind::signalled && !give_up_at_) give_up_at_ = Clock::now() + 3s;  // before its sender does
  if (message->kind == Kind::bye) ++stopped_;
  message->is_for_the_coordinator() ? coordinator(std::move(*message)) : executor_.handle(std::move(*message));
}

bool Rank::has_given_up() const noexcept { return give_up_at_ && Clock::now() > *give_up_at_; }

void Rank::serve() {
  catch_signals();
  while (!executor_.has_said_bye()) {
    if (has_given_up()) Transport::end_the_job(static_cast<int>(exit_for_signal(signal_)));
    step({});
  }
}

void Rank::stop_all(const Handler& coordinator) {
  for (int rank = std::exchange(stopping_, true) ? post_.ranks() : 0; rank < post_.ranks(); ++rank)
    post_.send({rank, Kind::stop});
  while (stopped_ < post_.ranks() && !has_given_up()) step(coordinator);
}

void Rank::leave(int status) {
  if (post_.rank() == 0) stop_all([](const Message& /*too_late*/) {});
  if (post_.rank() == 0 && stopped_ < post_.ranks()) Transport::end_the_job(status);
  post_.close();
}

}  // namespace cellflow::detail
