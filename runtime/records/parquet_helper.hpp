#pragma once

#include <sys/types.h>

#include <cellflow/value.hpp>
#include <cstddef>
#include <stop_token>
#include <string>

#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

// A running `cellflow-parquet`. That program holds Apache Arrow, which is large, optional, and may bring a C++ library
// of its own. runtime/parquet/main.cpp lists what it can be asked. Failures are thrown as Error.
//
// Threads: one at a time.
class ParquetHelper {
 public:
  // The program gets `rows`, if that is given, as its descriptor 3.
  explicit ParquetHelper(const Descriptor* rows = nullptr);
  ParquetHelper(const ParquetHelper&) = delete;
  ParquetHelper& operator=(const ParquetHelper&) = delete;
  ~ParquetHelper();

  // The last answer must have been read to its end.
  void ask(const List& request);

  // Puts the next piece of the answer into `piece`. Returns false at the end of the answer.
  bool receive(std::string& piece, const std::stop_token& stop);

 private:
  void read_exactly(std::string& out, std::size_t size, const std::stop_token& stop);
  [[noreturn]] void throw_ended();

  Descriptor requests_;
  Descriptor answers_;
  pid_t process_ = 0;
};

}  // namespace cellflow::detail
