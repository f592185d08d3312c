#include "runtime/graph/diagram.hpp"

#include <map>
#include <string_view>
#include <vector>

namespace cellflow::detail {
namespace {

// The syntax of one diagram language. `item`, `open_box` and `close_box` each give one line.
struct Notation {
  std::string (*item)(const std::string& id, const OutlineItem& item);
  std::string (*open_box)(const std::string& id, const OutlineItem& item);
  const char* close_box;
  const char* arrow;
};

bool is_input_or_output(const OutlineItem& item) { return item.kind == "input" || item.kind == "output"; }

std::string escape_for_dot(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
  }
  return out;
}

std::string escape_for_mermaid(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const bool special = std::string_view("\"#<>&`\n\r").find(letter) != std::string_view::npos;
    out += special ? '#' + std::to_string(int{letter}) + ';' : std::string(1, letter);
  }
  return out;
}

// Builds the lines for the nodes and edges of an outline, in the given notation.
class Drawing {
 public:
  Drawing(const std::deque<OutlineItem>& outline, const Notation& notation) : notation_(notation) {
    for (const OutlineItem& item : outline) {
      ids_.emplace(item.id, 'n' + std::to_string(ids_.size()));
      children_[item.parent].push_back(&item);
    }
    draw("", "  ");
    for (const OutlineItem& item : outline) {
      for (const std::string& used : item.uses) text += "  " + ids_.at(used) + notation.arrow + ids_.at(item.id) + '\n';
    }
  }

  std::string text;

 private:
  void draw(const std::string& parent, const std::string& indent) {
    for (const OutlineItem* item : children_[parent]) {
      const std::string& id = ids_.at(item->id);
      if (children_.contains(item->id)) {
        text += indent + notation_.open_box(id, *item) + '\n';
        draw(item->id, indent + "  ");
        text += indent + "  " + notation_.item(id, *item) + '\n';
        text += indent + notation_.close_box + '\n';
      } else {
        text += indent + notation_.item(id, *item) + '\n';
      }
    }
  }

  const Notation& notation_;
  std::map<std::string, std::string> ids_;
  std::map<std::string, std::vector<const OutlineItem*>> children_;
};

}  // namespace

std::string to_dot(const std::string& workflow, const std::deque<OutlineItem>& outline) {
  constexpr Notation dot{.item =
                             [](const std::string& id, const OutlineItem& item) {
                               return id + " [label=\"" + escape_for_dot(item.label) + "\\n" + item.kind +
                                      (is_input_or_output(item) ? "\", shape=ellipse]" : "\"]");
                             },
                         .open_box =
                             [](const std::string& id, const OutlineItem& item) {
                               return "subgraph cluster_" + id + " { label=\"" + escape_for_dot(item.label) + '"';
                             },
                         .close_box = "}",
                         .arrow = " -> "};
  return "digraph \"" + escape_for_dot(workflow) + "\" {\n  node [shape=box]\n" + Drawing(outline, dot).text + "}\n";
}

std::string to_mermaid(const std::deque<OutlineItem>& outline) {
  constexpr Notation mermaid{.item =
                                 [](const std::string& id, const OutlineItem& item) {
                                   const std::string label =
                                       "[\"" + escape_for_mermaid(item.label) + "<br>" + item.kind + "\"]";
                                   return id + (is_input_or_output(item) ? '(' + label + ')' : label);
                                 },
                             .open_box =
                                 [](const std::string& id, const OutlineItem& item) {
                                   return "subgraph box_" + id + " [\"" + escape_for_mermaid(item.label) + "\"]";
                                 },
                             .close_box = "end",
                             .arrow = " --> "};
  return "flowchart TD\n" + Drawing(outline, mermaid).text;
}

}  // namespace cellflow::detail
