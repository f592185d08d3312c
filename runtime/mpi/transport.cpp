#include "runtime/mpi/transport.hpp"

#include <mpi.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>

namespace cellflow::detail {
namespace {

using namespace std::chrono_literals;

// MPI counts in an int. Each piece but the last of a longer message has this tag.
constexpr std::size_t longest_piece = std::size_t{16} << 20U;
constexpr int more_follows = 100;

bool is_complete(MPI_Request& request) noexcept {
  int complete = 0;
  MPI_Test(&request, &complete, MPI_STATUS_IGNORE);
  return complete != 0;
}

}  // namespace

// An error in MPI ends the job, as it does by default.
struct Transport::Traffic {
  struct Piece {
    int rank;
    int tag;
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void start_sending(Message message) {
    for (std::size_t done = 0, size = message.bytes.size(); done <= size; done += longest_piece) {
      const bool last = size - done < longest_piece;
      Piece& piece = leaving.emplace_back(
          Piece{message.rank, last ? static_cast<int>(message.kind) : more_follows,
                size < longest_piece ? std::exchange(message.bytes, {}) : message.bytes.substr(done, longest_piece)});
      MPI_Isend(piece.bytes.data(), static_cast<int>(piece.bytes.size()), MPI_BYTE, piece.rank, piece.tag,
                MPI_COMM_WORLD, &piece.request);
    }
  }

  bool start_receiving() {
    int found = 0;
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status status;
    // A probe that finds nothing takes in what has come, for the next one.
    for (int probes = 0; probes < 2 && found == 0; ++probes)
      MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &matched, &status);
    if (found == 0) return false;
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    Piece& piece = arriving.emplace_back(
        Piece{status.MPI_SOURCE, status.MPI_TAG, std::string(static_cast<std::size_t>(size), '\0')});
    MPI_Imrecv(piece.bytes.data(), size, MPI_BYTE, &matched, &piece.request);
    return true;
  }

  void move_on(int own_rank) {
    std::deque<Message> messages;
    {
      const std::lock_guard lock(mutex);
      messages.swap(unsent);
    }
    for (Message& message : messages)
      message.rank == own_rank ? arrived.push_back(std::move(message)) : start_sending(std::move(message));
    leaving.remove_if([](Piece& piece) { return is_complete(piece.request); });
    while (start_receiving()) {
    }
    // In each sender's order, but without waiting for one that has stalled.
    std::set<int> behind;
    arriving.remove_if([&](Piece& piece) {
      if (!is_complete(piece.request)) behind.insert(piece.rank);
      if (behind.contains(piece.rank)) return false;
      std::string& bytes = partial[piece.rank];
      bytes.empty() ? bytes = std::move(piece.bytes) : bytes += piece.bytes;
      if (piece.tag != more_follows)
        arrived.push_back({piece.rank, static_cast<Message::Kind>(piece.tag), std::exchange(bytes, {})});
      return true;
    });
  }

  std::mutex mutex;
  std::deque<Message> unsent;  // under the mutex

  std::list<Piece> leaving;
  std::list<Piece> arriving;
  std::map<int, std::string> partial;  // by sender
  std::deque<Message> arrived;
};

Transport::Transport()
    : alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an event"), traffic_(std::make_unique<Traffic>()) {
  // MPI's threads inherit this, so that none of them takes a signal that we wait for.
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

void Transport::wake() const noexcept { eventfd_write(alarm_.number(), 1); }

std::optional<Message> Transport::receive() {
  if (traffic_->arrived.empty()) traffic_->move_on(rank_);
  if (traffic_->arrived.empty()) return std::nullopt;
  last_message_ = std::chrono::steady_clock::now();
  Message message = std::move(traffic_->arrived.front());
  traffic_->arrived.pop_front();
  return message;
}

// A large message moves only while both ends poll.
void Transport::wait(const Descriptor& also) {
  const auto quiet = std::chrono::steady_clock::now() - last_message_;
  const bool in_transit = !traffic_->leaving.empty() || !traffic_->arriving.empty();
  const timespec time{
      0, std::clamp<std::chrono::nanoseconds>(quiet / (in_transit ? 16 : 2), in_transit ? 100us : 500us, 5ms).count()};
  std::array<pollfd, 2> events{{{alarm_.number(), POLLIN, 0}, {also.number(), POLLIN, 0}}};
  ppoll(events.data(), events.size(), &time, nullptr);
  if (eventfd_t rings = 0; events[0].revents != 0 && eventfd_read(alarm_.number(), &rings) == 0)
    last_message_ = std::chrono::steady_clock::now();
}

void Transport::close() {
  for (traffic_->move_on(rank_); !traffic_->leaving.empty() || !traffic_->arriving.empty(); traffic_->move_on(rank_))
    wait({});
  MPI_Finalize();
}

void Transport::end_the_job(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  _exit(status);
}

}  // namespace cellflow::detail
