// The keys that a workflow file may have. The readers accept just these, and the JSON Schema is made from them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

struct FileKey {
  const char* name;
  const char* form;  // of its value: a Part, a Choice, or one of the forms in json_schema.cpp
  const char* help;
  bool is_required = false;
};

// A map with fixed keys, such as a table or a test.
struct Part {
  const char* name;
  std::vector<FileKey> keys;
};

// A value that is one of some words. Readers rely on their order.
struct Choice {
  const char* name;
  std::vector<std::string> words;
};

const std::vector<Part>& all_parts();
const std::vector<Choice>& all_choices();

// These throw std::logic_error for an unknown name.
std::vector<std::string> keys_of_part(std::string_view name);
const std::vector<std::string>& words_of_choice(std::string_view name);

// Describes a key that spec.hpp or call_spec.hpp gives to some kind of node.
const FileKey& node_key_named(std::string_view name);

}  // namespace cellflow::detail
