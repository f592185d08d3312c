#include "runtime/cli/diagram.hpp"

#include <map>
#include <vector>

namespace cellflow::detail {
namespace {

// Each gives one line.
struct Notation {
  std::string (*item)(const std::string& id, const OutlineItem& item);
  std::string (*open_box)(const std::string& id, const OutlineItem& item);
  const char* close_box;
  const char* arrow;
};

bool is_an_end(const OutlineItem& item) { return item.kind == "input" || item.kind == "output"; }

std::string for_dot(std::string_view text) {
  std::string out;
  for (const char letter : text) out.append(letter == '"' || letter == '\\' ? "\\" : "") += letter;
  return out;
}

std::string for_mermaid(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const bool special = std::string_view("\"#<>&`\n\r").find(letter) != std::string_view::npos;
    out += special ? '#' + std::to_string(int{letter}) + ';' : std::string(1, letter);
  }
  return out;
}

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
      const bool holds_others = children_.contains(item->id);
      if (holds_others) text += indent + notation_.open_box(id, *item) + '\n';
      if (holds_others) draw(item->id, indent + "  ");
      text += indent + (holds_others ? "  " : "") + notation_.item(id, *item) + '\n';
      if (holds_others) text += indent + notation_.close_box + '\n';
    }
  }

  const Notation& notation_;
  std::map<std::string, std::string> ids_;
  std::map<std::string, std::vector<const OutlineItem*>> children_;
};

}  // namespace

std::string to_dot(const std::string& workflow, const std::deque<OutlineItem>& outline) {
  constexpr Notation dot{[](const std::string& id, const OutlineItem& item) {
                           return id + " [label=\"" + for_dot(item.label) + "\\n" + item.kind +
                                  (is_an_end(item) ? "\", shape=ellipse]" : "\"]");
                         },
                         [](const std::string& id, const OutlineItem& item) {
                           return "subgraph cluster_" + id + " { label=\"" + for_dot(item.label) + '"';
                         },
                         "}", " -> "};
  return "digraph \"" + for_dot(workflow) + "\" {\n  node [shape=box]\n" + Drawing(outline, dot).text + "}\n";
}

std::string to_mermaid(const std::deque<OutlineItem>& outline) {
  constexpr Notation mermaid{[](const std::string& id, const OutlineItem& item) {
                               const std::string label = "[\"" + for_mermaid(item.label) + "<br>" + item.kind + "\"]";
                               return id + (is_an_end(item) ? '(' + label + ')' : label);
                             },
                             [](const std::string& id, const OutlineItem& item) {
                               return "subgraph box_" + id + " [\"" + for_mermaid(item.label) + "\"]";
                             },
                             "end", " --> "};
  return "flowchart TD\n" + Drawing(outline, mermaid).text;
}

}  // namespace cellflow::detail
