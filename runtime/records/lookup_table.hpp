// Reads a file into a map, for a workflow's "tables".
#pragma once

#include <cellflow/value.hpp>
#include <string>
#include <vector>

#include "runtime/records/chunk_reader.hpp"
#include "runtime/records/record_layout.hpp"

namespace cellflow::detail {

struct TableSource {
  std::string path{};
  InputOptions options{};
  RecordLayout layout{};  // its fields make an entry; with none, an entry is the whole record
  std::string key{};      // the name of one of the fields, or else of a column
  bool has_many = false;  // whether each key has a list of entries
};

struct LookupTable {
  Value entries;
  std::string description;  // differs for two tables whose entries differ
  std::vector<std::string> notes;
};

// Throws an Error that names the file, and the line if there is one.
LookupTable read_lookup_table(const TableSource& source);

}  // namespace cellflow::detail
