// State by itself: cells by context, a pull ref, tags, and a span with model usage.
#include <cellflow/state.hpp>
#include <iostream>
#include <string>

int main() {
  cellflow::Schema schema("chat");
  const auto query = schema.add("chat", "query");
  const auto prompt = schema.add("chat.answer", "prompt");
  schema.add("chat.answer", "draft", "(none)");
  schema.pull(prompt, query, [](const cellflow::Value& text) { return "Q: " + text.as<std::string>(); });

  cellflow::State state(schema, {.inputs = {{"query", "hello"}}, .user_id = "user-1"});
  std::cout << state.get("chat.answer", "prompt").value_or(nullptr) << '\n';
  state.set("chat.answer", "draft", "hi", "[0]");
  state.set("chat.answer", "draft", "good morning", "[1]");
  state.add_tag("greeting");
  state.record({.node = "chat.answer", .usage = {.model = "small", .prompt_tokens = 3}});

  std::cout << state.show();
  for (const cellflow::Span& span : state.spans()) std::cout << span.node << " used " << span.usage.model << '\n';
}
