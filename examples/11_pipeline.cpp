// Lines are split into words and filtered in parallel. One stage then sees the words in order, and gives each its
// offset.
#include <cellflow/cellflow.hpp>
#include <cstddef>
#include <functional>
#include <iostream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

using Text = cellflow::Ref<std::string>;

std::vector<std::string> split(const std::string& line) {
  std::istringstream words(line);
  return {std::istream_iterator<std::string>(words), {}};
}

int main() {
  cellflow::Graph g("index");
  auto lines = g.input<std::vector<std::string>>("lines");
  auto words = g.flat_map("words", lines, [&](Text line) { return g.node("split", split, line); });
  auto long_words = g.filter("long", words, [&](Text word) {
    return g.node("test", [](const std::string& w) { return w.size() > 3; }, word);
  });
  g.output("entries", g.map("each", long_words, [&](Text word) {
    auto size = g.node("size", [](const std::string& w) { return w.size(); }, word);
    auto offset = g.in_order("offset", cellflow::carry(std::size_t{0}), [&](cellflow::Ref<std::size_t> used) {
      return cellflow::carry(g.node("add", std::plus(), used, size)).yield(used);
    });
    return g.node(
        "entry", [](const std::string& w, std::size_t at) { return w + " at " + std::to_string(at); }, word, offset);
  }));

  const std::vector<std::string> text{"a stitch in time", "saves nine"};
  std::cout << cellflow::Runtime().run(g.compile(), {{"lines", text}}).get<cellflow::Value>("entries") << '\n';
}
