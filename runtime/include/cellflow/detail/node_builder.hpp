// The compiled core of graph building, and the templates that turn Refs and bodies into calls on it.
#pragma once

#include <cellflow/batch_node.hpp>
#include <cellflow/clauses.hpp>
#include <cellflow/detail/function.hpp>
#include <cellflow/detail/list_writers.hpp>
#include <cellflow/detail/lists.hpp>
#include <cellflow/memory.hpp>
#include <cellflow/plan.hpp>
#include <cellflow/ref.hpp>
#include <cellflow/stream.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace cellflow::detail {

// The order matters: `subgraph` and every kind after it is a compound node.
enum class NodeKind : std::uint8_t {
  function,
  update,
  pause,
  subgraph,
  branch,
  race,
  in_order,
  call,
  map,
  reduce,
  for_each,
  while_loop,
  stream
};

struct Compound;

using Conform = Value (*)(const Value&);

// What a checkpoint needs to know of a variable.
struct VariableType {
  const std::type_info* info;
  Conform restore;  // null if the type has no Codec
  bool held_inline;
  bool dynamic;  // whether it can hold objects of any type, which a checkpoint could not restore as objects
};

template <class T>
constexpr VariableType describe_variable() {
  VariableType type{&typeid(T), nullptr, Inline<T>,
                    std::same_as<T, Value> || std::same_as<T, List> || std::same_as<T, Map>};
  if constexpr (Encodable<T> && Decodable<T>) type.restore = conform<T>;
  return type;
}

template <class T>
inline constexpr VariableType variable_type = describe_variable<T>();

template <class T>
inline constexpr bool is_ref = false;
template <class T>
inline constexpr bool is_ref<Ref<T>> = true;
template <class T>
inline constexpr bool is_ref<Taken<T>> = true;

// What Graph::call() calls: a Plan, or itself().
struct Callee {
  Callee(const Plan& called) : plan(called) {}
  Callee(Itself own) noexcept : max_depth(own.max_depth) {}

  std::optional<Plan> plan;
  std::uint32_t max_depth = 0;
};

// One input of a call, such as `{"order", order}`.
struct CallInput {
  template <class T>
  CallInput(std::string input_name, const Ref<T>& ref)
      : name(std::move(input_name)), value(ref), type(&variable_type<T>) {}

  std::string name;
  Node value;
  const VariableType* type;
};

// Declares one node. If an exception destroys the builder before finish(), the graph refuses to compile.
//
// A node that contains other nodes has blocks, and each block has results. The blocks of each kind are:
//   map, stream  the body, whose results go to the writers
//   for_each     the body, whose first results go to the writers, and the rest to the carried values
//   while_loop   the condition, and then a body like that of for_each
//   branch       a condition and an arm in turn, and perhaps a last arm with no condition
//   subgraph     one arm with no condition
//   race         the arms
//   in_order     the body, whose first results are the outputs, and the rest the next carried values
//   call         none, since the nodes are those of the plan that it calls
class NodeBuilder {
 public:
  // A helper is a hidden node that does part of the work of the node around it. Failures, and the paths of the nodes
  // inside the helper, use the name of that outer node. A helper has no span, unless it fails and no other span would
  // record the failure.
  struct Helper {};

  NodeBuilder(GraphBuilder& graph, NodeKind kind, std::string_view name);
  NodeBuilder(GraphBuilder& graph, NodeKind kind, Helper helper);
  NodeBuilder(const NodeBuilder&) = delete;
  NodeBuilder& operator=(const NodeBuilder&) = delete;
  ~NodeBuilder();

  template <class T>
  static Ref<T> input(GraphBuilder& graph, std::string_view name, std::optional<Value> default_value) {
    return Ref<T>(add_input(graph, name, variable_type<T>, conform<T>, std::move(default_value)));
  }

  // Returns a Ref as it is, and turns any other value into a constant.
  template <class T>
  static auto to_ref(GraphBuilder& graph, T&& value) {
    if constexpr (is_ref<std::decay_t<T>>) {
      return Ref<typename std::decay_t<T>::value_type>(value);
    } else {
      static_assert(!std::same_as<std::decay_t<T>, Node>, "cellflow: a node that returns void has no value to use");
      return Ref<Stored<T>>(add_constant(graph, wrap<Stored<T>>(std::forward<T>(value))));
    }
  }

  static Ref<Memory> memory(GraphBuilder& graph);
  static Ref<Memory> update(GraphBuilder& graph, std::string_view skill, const Node& source, const std::type_info& type,
                            const UpdateItems* items);

  // `can_take` says whether the node moves the value if the Ref comes from take(). If not, such a Ref is refused.
  void add_argument(const Node& ref, bool can_take = false);

  template <class... Refs>
  void add_arguments(const Refs&... refs) {
    (add_argument(refs, std::is_reference_v<PassedType<Refs>>), ...);
  }

  // `conforms` has a function for each output, which converts to its type. `outputs` has their names, or is empty.
  void set_call(const Callee& callee, const std::vector<CallInput>& inputs, const std::vector<std::string>& outputs,
                std::vector<Conform> conforms);

  // Makes a pause a sleep. If the node has an argument, that gives the time instead, in seconds.
  void set_sleep(Duration time);

  // Says when the next arm of a race starts.
  void add_delay(Duration delay);

  // Makes a map one whose list of results is made from those of its iterations, and has another length.
  enum class Reshape : std::uint8_t { none, filter, flat_map };
  void set_reshape(Reshape reshape);

  void set_function(std::unique_ptr<const Function> function);
  void set_async_function(std::unique_ptr<const Function> function);
  void set_batch_function(BatchFunction function, const BatchNodeOptions& batch);
  void set_options(const MapOptions& options, bool collects);
  void set_options(const WhileOptions& options);
  void set_options(const StreamOptions& options);
  void set_place_of_item(std::function<Map(const Value& item)> place);

  // Sets the kind that the trace shows for this node. `kind` must be a string literal.
  void show_as(const char* kind);

  void set_reducer(std::unique_ptr<const Reducer> reducer, const Node& list, const ListReader& reader,
                   const Node& start);

  // Makes the loop iterate over the lists. Returns a tuple with a Ref for the item of each list.
  template <class... Ls>
  auto iterate(const Zip<Ls...>& zipped) {
    static_assert((Iterable<Ls> && ...), "cellflow: a loop needs a Ref to a list, such as Ref<std::vector<T>>");
    return std::apply(
        [&](const Ref<Ls>&... lists) {
          return std::tuple{Ref<ItemOf<Ls>>(add_list(lists, list_reader<Ls>, variable_type<ItemOf<Ls>>))...};
        },
        zipped.lists);
  }

  template <class L>
  auto iterate(const Ref<L>& list) {
    return iterate(zip(list));
  }

  // Connects a stream to its source and its sink, and returns a tuple with the Ref of its item. A Writer gathers the
  // results.
  template <class Writer, class In, class Out>
  auto connect(const Ref<Source<In>>& source, const Ref<Sink<Out>>& sink, const StreamOptions& options) {
    const Ref<In> item(add_list(source, list_reader<std::vector<In>>, variable_type<In>));
    set_ends(stream_ends<In, Out>, sink);
    set_options(options);
    add_writer(make_list_writer<Writer>);
    return std::tuple{item};
  }

  // Adds the loop's carried values, and returns a tuple of their Refs. Call it after iterate().
  template <class... Values>
  auto start_from(Carry<Values...> start) {
    const auto carried = [&]<class T>(const Ref<T>& first) { return Ref<T>(add_carry(first, variable_type<T>)); };
    return std::apply([&](Values&... values) { return std::tuple{carried(to_ref(graph_, std::move(values)))...}; },
                      start.values);
  }

  // Builds a block. Returns its results as a tuple of Refs: a body may return nothing, one value or a tuple.
  template <class Body, class... Refs>
  auto block(Body&& body, const std::tuple<Refs...>& arguments = {}, bool condition = false) {
    static_assert(std::is_invocable_v<Body&, const Refs&...>,
                  "cellflow: this body does not take the loop's Refs; it needs a Ref<T> for each list of T, and then "
                  "one for each carried value, of exactly the type that it starts with");
    open_block(condition);
    auto results = [&] {
      if constexpr (std::is_void_v<decltype(std::apply(body, arguments))>) {
        std::apply(body, arguments);
        return std::tuple();
      } else {
        return to_refs(std::apply(body, arguments));
      }
    }();
    std::apply([&](const auto&... refs) { (add_result(refs), ...); }, results);
    close_block();
    return results;
  }

  template <class T>
  Ref<T> output() {
    return Ref<T>(add_output(variable_type<T>));
  }

  template <class T, class Writer>
  Ref<T> list_output() {
    add_writer(make_list_writer<Writer>);
    return output<T>();
  }

  // Closes the node. Returns a Node if there is no output, a Ref if there is one, and a tuple if there are several.
  template <class... Refs>
  auto finish(std::tuple<Refs...> outputs) {
    [[maybe_unused]] Node node = close();
    if constexpr (sizeof...(Refs) == 0) {
      return node;
    } else if constexpr (sizeof...(Refs) == 1) {
      return std::get<0>(outputs);
    } else {
      return outputs;
    }
  }

  // The templates above are built from the functions below. Call these directly for a graph whose shape is known only
  // at run time.
  Node add_list(const Node& list, const ListReader& reader, const VariableType& item);
  Node add_carry(const Node& start, const VariableType& type);
  void open_block(bool condition);
  void add_result(const Node& ref);
  void close_block();
  void add_writer(MakeListWriter make);
  Node add_output(const VariableType& type);
  Node close();

 private:
  template <class Returned>
  auto to_refs(Returned returned) {  // NOLINT(performance-unnecessary-value-param): most types are moved from
    if constexpr (std::same_as<Returned, Node>) {
      return std::tuple();
    } else if constexpr (is_tuple<Returned>) {
      return std::apply([&](auto&... values) { return std::tuple{to_ref(graph_, std::move(values))...}; }, returned);
    } else {
      return std::tuple{to_ref(graph_, std::move(returned))};
    }
  }

  template <class... Values>
  auto to_refs(Carry<Values...> returned) {
    return to_refs(std::move(returned.values));
  }

  template <class Yield, class... Values>
  auto to_refs(CarryAndYield<Yield, Values...> returned) {
    return std::tuple_cat(to_refs(std::move(returned.yielded)), to_refs(std::move(returned.values)));
  }

  static Node add_input(GraphBuilder& graph, std::string_view name, const VariableType& type, Conform conform,
                        std::optional<Value> default_value);
  static Node add_constant(GraphBuilder& graph, Value value);

  Compound& compound();
  void set_ends(const StreamEnds& ends, const Node& sink);
  void read_list(const Node& list, const ListReader& reader, bool can_take);

  GraphBuilder& graph_;
  std::uint32_t node_;
  bool closed_ = false;
};

}  // namespace cellflow::detail
