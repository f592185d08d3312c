// cellflow-parquet reads and writes Parquet for `cellflow`, which starts it. A request comes on standard input, as one
// HelperMessage of packed values. Its answer is any number of messages of data, and then the end or an error.
//
// "describe", a path
//     Answers with the file's version, its number of rows, a list of its columns' names, and one of their types.
// "read", a path, its version, a number of threads, a list of the positions of columns
//     Each message of the answer is a number of rows in four bytes, and then those rows.
// "write", a number of threads, a list of the bytes in each group of rows, a number of columns, the columns
//     Answers with the bytes of a file that has the rows in descriptor 3. A column is its name, its kind, a number of
//     parts, and those parts in the same form. Two kinds have something else in place of the parts. "copied" has the
//     path of the file that the column is from. "row numbers", which only the first column can be, has a list of two
//     lists: pairs of a path and its version, and names of columns. Its values are numbers of rows in those files, and
//     those columns are written in its place.
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/requests.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

// Returns false at the end of the input.
bool read_request(std::string& bytes, std::size_t size) {
  bytes.resize(size);
  return static_cast<bool>(std::cin.read(bytes.data(), static_cast<std::streamsize>(size)));
}

void answer(std::string_view bytes) {
  PackedReader request(bytes);
  const std::string_view verb = request.next().text;
  try {
    if (verb == "describe") describe_file(request);
    if (verb == "read") read_file(request);
    if (verb == "write") write_file(request);
  } catch (const std::exception& error) {
    give_up(std::string(verb == "write" ? "cannot write it as Parquet: " : "cannot read it as Parquet: ") +
            error.what());
  }
  send(HelperMessage::Kind::end, {});
}

void serve() {
  std::string bytes;
  while (read_request(bytes, sizeof(HelperMessage))) {
    if (read_request(bytes, PackedReader(bytes).raw<HelperMessage>().size)) answer(bytes);
  }
}

}  // namespace

}  // namespace cellflow::detail::parquet_helper

int main(int argc, char** /*argv*/) try {
  if (argc > 1 || isatty(STDIN_FILENO) == 1) {
    std::cerr << "cellflow starts this program when it reads or writes Parquet. It is of no use by itself.\n";
    return 2;
  }
  // A terminal sends these to cellflow too, which then ends this program in its own time.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
  cellflow::detail::parquet_helper::serve();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "cellflow-parquet: " << error.what() << '\n';
  return 1;
}
