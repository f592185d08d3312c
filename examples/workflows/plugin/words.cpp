// A plugin: C++ functions for `call` nodes.
//   c++ -std=c++20 -shared -fPIC words.cpp -o words.so
#include <algorithm>
#include <cellflow/workflow.hpp>
#include <iterator>
#include <sstream>

extern "C" void cellflow_register(cellflow::Functions& functions) {
  functions.add("longest_word", [](const cellflow::Map& with) {
    std::istringstream text(with.at("text").as<std::string>());
    const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
    if (words.empty()) throw std::runtime_error("there are no words");
    return *std::ranges::max_element(words, {}, &std::string::size);
  });
}
