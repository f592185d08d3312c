// A large value goes from node to node by move. This one could not even be copied.
#include <cellflow/cellflow.hpp>
#include <iostream>
#include <memory>
#include <vector>

using Image = std::unique_ptr<std::vector<int>>;

Image brighten(Image image, int amount) {
  for (int& pixel : *image) pixel += amount;
  return image;
}

int main() {
  cellflow::Graph g("edit");
  auto blank = g.node("blank", [] { return std::make_unique<std::vector<int>>(1'000'000); });
  auto lit = g.node("light", brighten, blank.take(), g.constant(100));
  auto edited = g.for_each("steps", g.constant(std::vector{1, 2, 3}), cellflow::carry(lit.take()),
                           [&](cellflow::Ref<int> amount, cellflow::Ref<Image> image) {
                             return cellflow::carry(g.node("brighten", brighten, image.take(), amount));
                           });
  g.output("image", edited);

  const cellflow::Result result = cellflow::Runtime().run(g.compile());
  std::cout << "the first pixel is " << result.get<Image>("image")->front() << '\n';
}
