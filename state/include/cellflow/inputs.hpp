#pragma once

#include <cellflow/value.hpp>
#include <string>
#include <utility>
#include <vector>

namespace cellflow {

// A named value of any type, such as `{"factor", 10}`. A large value can be moved in, or passed as a std::shared_ptr.
struct Input {
  template <class T>
  Input(std::string input_name, T&& input_value)
      : name(std::move(input_name)), value(Value::of(std::forward<T>(input_value))) {}

  std::string name;
  Value value;
};

using Inputs = std::vector<Input>;

}  // namespace cellflow
