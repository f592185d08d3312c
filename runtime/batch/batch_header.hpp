// The row that says what a saved batch is. docs/database.md describes its format.
#pragma once

#include <cellflow/value.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

struct BatchHeader {
  static BatchHeader decode(std::string_view bytes);
  std::string encode() const;

  // Whether its workflow has a call node.
  bool has_calls() const;

  // Says how `now` differs from the traits, or returns an empty string.
  std::string changes_to(const Map& now) const;

  Map traits{};  // see WorkflowSpec::traits
  std::string file{};
  std::uint64_t runs = 0;
  bool is_finished = false;
  bool has_old_keys = false;    // whether some entry may have the kind of key that InputRecord::old_key is
  bool keeps_all_calls = true;  // false if the first release began the batch, since it kept only some answers
  bool has_changed = false;     // whether some run has been given --allow-changes, and has needed it
  Map scripts{};                // see WorkflowSpec::scripts
  std::vector<std::string> cached_nodes{};
  bool counts_occurrences = false;  // whether equal records have keys of their own
  std::string result_form{};        // see ResultMaker::saved_form()
  std::uint64_t generation = 0;     // how many batches with state the workflow has begun

  bool is_of_first_release = false;  // whether that release wrote this very row
};

}  // namespace cellflow::detail
