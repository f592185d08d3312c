#include "runtime/parquet/answers.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace cellflow::detail::parquet_helper {
namespace {

void write_answer(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) std::_Exit(EXIT_FAILURE);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

}  // namespace

void send(HelperMessage::Kind kind, std::string_view bytes) {
  std::array<char, sizeof(HelperMessage)> head{};
  put_raw(head.data(), HelperMessage{.size = bytes.size(), .kind = kind});
  write_answer({head.data(), head.size()});
  write_answer(bytes);
}

void give_up(std::string_view message) {
  send(HelperMessage::Kind::error, message.substr(0, message.find('\n')));
  std::_Exit(EXIT_FAILURE);
}

}  // namespace cellflow::detail::parquet_helper
