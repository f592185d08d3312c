#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

namespace cellflow {

namespace detail {
class GraphBuilder;
class NodeBuilder;
}  // namespace detail

// A node of a graph that is being built. It is all that a node with no value gives.
class Node {
 public:
  Node() noexcept = default;

  // Order-only edges: this node runs after the others, and is skipped if one of them fails.
  template <std::derived_from<Node>... Others>
  Node after(const Others&... others) const {
    (add_predecessor(others), ...);
    return *this;
  }

 protected:
  void rename_variable(std::string_view name) const;

 private:
  friend class detail::GraphBuilder;

  void add_predecessor(const Node& other) const;

  std::weak_ptr<detail::GraphBuilder> graph_;
  std::uint32_t variable_ = 0;
};

// A value that a run will have: an input, a constant, a node's output, or a loop's item. Passing it to a node makes
// the edge. It can be used in the body where it was made, and in the bodies inside that one.
template <class T>
class Ref : public Node {
 public:
  using Type = T;

  Ref() noexcept = default;

  template <std::derived_from<Node>... Others>
  Ref after(const Others&... others) const {
    Node::after(others...);
    return *this;
  }

  // Names the variable in State and in the trace, in place of `value`, `item` or `carry`.
  Ref named(std::string_view name) const {
    rename_variable(name);
    return *this;
  }

 private:
  friend class detail::NodeBuilder;

  explicit Ref(Node node) noexcept : Node(std::move(node)) {}
};

}  // namespace cellflow
