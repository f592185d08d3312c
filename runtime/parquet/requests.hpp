// What the helper can be asked. Each function takes the rest of its request, sends the data of its answer, and throws
// std::exception if it fails. main.cpp says what the requests hold.
#pragma once

#include "runtime/records/packed_values.hpp"

namespace cellflow::detail::parquet_helper {

void describe_file(PackedReader& request);
void read_file(PackedReader& request);
void write_file(PackedReader& request);

}  // namespace cellflow::detail::parquet_helper
