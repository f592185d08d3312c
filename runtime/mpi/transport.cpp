#include "runtime/mpi/transport.hpp"

#include <mpi.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstddef>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace cellflow::detail {
namespace {

using namespace std::chrono_literals;

// MPI counts bytes in an int, so a long message is sent in pieces. Each piece but the last has the tag `more_follows`.
// The tag of the last piece is the message's kind.
constexpr std::size_t longest_piece = std::size_t{16} << 20U;
constexpr int more_follows = 100;

bool is_complete(MPI_Request& request) noexcept {
  int complete = 0;
  MPI_Test(&request, &complete, MPI_STATUS_IGNORE);
  return complete != 0;
}

}  // namespace

// The messages that are being sent or received. No MPI call is checked, since by default an error in MPI ends the job.
struct Transport::Traffic {
  struct Piece {
    int rank;
    int tag;
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void start_sending(Message message) {
    const std::size_t size = message.bytes.size();
    for (std::size_t done = 0; done <= size; done += longest_piece) {
      const bool last = size - done < longest_piece;
      const int tag = last ? static_cast<int>(message.kind) : more_follows;
      std::string bytes;
      if (size < longest_piece) {
        bytes.swap(message.bytes);
      } else {
        bytes = message.bytes.substr(done, longest_piece);
      }
      Piece& piece = sending.emplace_back(Piece{.rank = message.rank, .tag = tag, .bytes = std::move(bytes)});
      MPI_Isend(piece.bytes.data(), static_cast<int>(piece.bytes.size()), MPI_BYTE, piece.rank, piece.tag,
                MPI_COMM_WORLD, &piece.request);
    }
  }

  // Starts to receive one piece. Returns false if none has come.
  bool start_receiving() {
    int found = 0;
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status status;
    // A probe that finds nothing still makes MPI take in new data, which a second probe can then find.
    for (int probes = 0; probes < 2 && found == 0; ++probes)
      MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &matched, &status);
    if (found == 0) return false;
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    Piece& piece = receiving.emplace_back(Piece{
        .rank = status.MPI_SOURCE, .tag = status.MPI_TAG, .bytes = std::string(static_cast<std::size_t>(size), '\0')});
    MPI_Imrecv(piece.bytes.data(), size, MPI_BYTE, &matched, &piece.request);
    return true;
  }

  // Starts the sends and receives that are due, and finishes those that are complete. It does not block.
  void advance(int own_rank) {
    std::deque<Message> messages;
    {
      const std::lock_guard lock(mutex);
      messages.swap(unsent);
    }
    for (Message& message : messages) {
      if (message.rank == own_rank) {
        arrived.push_back(std::move(message));
      } else {
        start_sending(std::move(message));
      }
    }
    sending.remove_if([](Piece& piece) { return is_complete(piece.request); });
    while (start_receiving()) {
    }
    finish_receiving();
  }

  // Joins complete pieces into messages. Each sender's pieces stay in order, and a stalled sender delays no other.
  void finish_receiving() {
    std::set<int> stalled_senders;
    auto piece = receiving.begin();
    while (piece != receiving.end()) {
      if (!is_complete(piece->request)) stalled_senders.insert(piece->rank);
      if (stalled_senders.contains(piece->rank)) {
        ++piece;
        continue;
      }
      std::string& bytes = partial[piece->rank];
      if (bytes.empty()) {
        bytes = std::move(piece->bytes);
      } else {
        bytes += piece->bytes;
      }
      if (piece->tag != more_follows) {
        arrived.push_back({piece->rank, static_cast<Message::Kind>(piece->tag), std::move(bytes)});
        bytes.clear();
      }
      piece = receiving.erase(piece);
    }
  }

  std::mutex mutex;
  std::deque<Message> unsent;  // guarded by `mutex`

  std::list<Piece> sending;
  std::list<Piece> receiving;
  std::map<int, std::string> partial;  // the received part of an unfinished message, by sender
  std::deque<Message> arrived;
};

Transport::Transport()
    : wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an event"), traffic_(std::make_unique<Traffic>()) {
  // MPI's threads inherit this signal mask, so none of them takes a signal that cellflow waits for.
  sigset_t ours;
  sigset_t before;
  sigemptyset(&ours);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&ours, signal);
  pthread_sigmask(SIG_BLOCK, &ours, &before);
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
}

Transport::~Transport() = default;

void Transport::send(Message message) {
  {
    const std::lock_guard lock(traffic_->mutex);
    traffic_->unsent.push_back(std::move(message));
  }
  wake();
}

void Transport::wake() const noexcept { eventfd_write(wakeup_.number(), 1); }

std::optional<Message> Transport::receive() {
  if (traffic_->arrived.empty()) traffic_->advance(rank_);
  if (traffic_->arrived.empty()) return std::nullopt;
  last_message_ = std::chrono::steady_clock::now();
  Message message = std::move(traffic_->arrived.front());
  traffic_->arrived.pop_front();
  return message;
}

// A large message makes progress only while both ends poll, so the sleep is shorter while one is in transit.
void Transport::wait(const Descriptor& also) {
  const auto quiet = std::chrono::steady_clock::now() - last_message_;
  const bool in_transit = !traffic_->sending.empty() || !traffic_->receiving.empty();
  const std::chrono::nanoseconds shortest = in_transit ? 100us : 500us;
  const auto sleep_time = std::clamp<std::chrono::nanoseconds>(quiet / (in_transit ? 16 : 2), shortest, 5ms);
  const timespec time{.tv_sec = 0, .tv_nsec = sleep_time.count()};
  std::array<pollfd, 2> events{{{wakeup_.number(), POLLIN, 0}, {also.number(), POLLIN, 0}}};
  ppoll(events.data(), events.size(), &time, nullptr);
  if (events[0].revents == 0) return;
  eventfd_t wakeups = 0;
  const bool was_woken = eventfd_read(wakeup_.number(), &wakeups) == 0;
  if (was_woken) last_message_ = std::chrono::steady_clock::now();
}

void Transport::close() {
  traffic_->advance(rank_);
  while (!traffic_->sending.empty() || !traffic_->receiving.empty()) {
    wait({});
    traffic_->advance(rank_);
  }
  MPI_Finalize();
}

void Transport::abort_job(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  _exit(status);
}

}  // namespace cellflow::detail
