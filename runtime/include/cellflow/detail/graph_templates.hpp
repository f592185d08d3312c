// The definitions of Graph's templates. Do not include this file directly, but <cellflow/graph.hpp>.
#pragma once

#include <cellflow/graph.hpp>

namespace cellflow {
namespace detail {

template <class Tuple, std::size_t I>
using RefType = typename std::tuple_element_t<I, Tuple>::value_type;

// Adds an output for each Ref of a tuple, with that Ref's type.
template <class... Ts>
auto outputs_like(NodeBuilder& node, const std::tuple<Ref<Ts>...>& /*refs*/) {
  return std::tuple<Ref<Ts>...>{node.output<Ts>()...};
}

template <class... Ts>
auto outputs_for(NodeBuilder& node, std::type_identity<std::tuple<Ts...>> /*returned*/) {
  return outputs_like(node, std::tuple<Ref<Stored<Ts>>...>());
}

template <class T>
auto outputs_for([[maybe_unused]] NodeBuilder& node, std::type_identity<T> /*returned*/) {
  if constexpr (std::is_void_v<T>) {
    return std::tuple();
  } else {
    return std::tuple{node.output<Stored<T>>()};
  }
}

// Adds a list output for each result that a body yields. The yields come first among the body's results.
template <class Results, std::size_t... I>
auto list_outputs([[maybe_unused]] NodeBuilder& node, std::index_sequence<I...> /*yields*/) {
  return std::tuple{node.list_output<std::vector<RefType<Results, I>>, VectorWriter<RefType<Results, I>>>()...};
}

template <class Results, class Carried, std::size_t... I>
constexpr bool ends_with(std::index_sequence<I...> /*carried*/) {
  constexpr std::size_t yields = std::tuple_size_v<Results> - sizeof...(I);
  return (std::same_as<RefType<Results, yields + I>, RefType<Carried, I>> && ...);
}

// A body's results are its yields, followed by the next carried values. Returns the positions of the yields.
template <class Results, class Carried>
constexpr auto yields_among() {
  constexpr std::size_t count = std::tuple_size_v<Carried>;
  static_assert(std::tuple_size_v<Results> >= count,
                "cellflow: the body must return the next value of all that it carries");
  static_assert(ends_with<Results, Carried>(std::make_index_sequence<count>()),
                "cellflow: each carried value must keep the type that it starts with");
  return std::make_index_sequence<std::tuple_size_v<Results> - count>();
}

// Adds a loop's outputs, and closes the loop.
template <class Results, class Carried>
auto finish_loop(NodeBuilder& node, const Results& /*results*/, const Carried& carried) {
  auto lists = list_outputs<Results>(node, yields_among<Results, Carried>());
  return node.finish(std::tuple_cat(std::move(lists), outputs_like(node, carried)));
}

template <class Results, std::size_t... I>
auto finish_stage(NodeBuilder& node, std::index_sequence<I...> /*yields*/) {
  return node.finish(outputs_like(node, std::tuple<Ref<RefType<Results, I>>...>()));
}

template <class Body>
auto add_racing_arm(NodeBuilder& node, Body& body) {
  node.add_delay({});
  return node.block(body);
}

template <class Body>
auto add_racing_arm(NodeBuilder& node, Delayed<Body>& arm) {
  node.add_delay(arm.delay);
  return node.block(arm.body);
}

template <class Body, class... Refs>
void add_condition(NodeBuilder& node, Body&& body, const std::tuple<Refs...>& arguments = {}) {
  [[maybe_unused]] const auto results = node.block(std::forward<Body>(body), arguments, true);
  static_assert(std::same_as<decltype(results), const std::tuple<Ref<bool>>>, "cellflow: a condition must be a bool");
}

template <class Condition, class Body>
auto add_arm(NodeBuilder& node, Arm<Condition, Body>& arm) {
  if constexpr (is_ref<Condition>) {
    add_condition(node, [&] { return arm.condition; });
  } else if constexpr (!Arm<Condition, Body>::is_otherwise) {
    add_condition(node, arm.condition);
  }
  return node.block(arm.body);
}

// Whether a while loop's condition F is a function of the carried values, and not a body that takes their Refs. The
// primary template is reached only if nothing is carried and F takes a NodeContext.
template <class F, class Carried>
inline constexpr bool tests_values = true;
template <class F, class T, class... Ts>
inline constexpr bool tests_values<F, std::tuple<Ref<T>, Ref<Ts>...>> = CallableAsNode<F&, T, Ts...>;

// With nothing carried, both kinds of condition take no argument, and what they return tells them apart.
template <std::invocable F>
inline constexpr bool tests_values<F, std::tuple<>> = !is_ref<std::invoke_result_t<F&>>;

template <class T>
inline constexpr std::array<const std::type_info*, 1> output_types{&typeid(Stored<T>)};
template <class... Ts>
inline constexpr std::array<const std::type_info*, sizeof...(Ts)> output_types<std::tuple<Ts...>>{
    &typeid(Stored<Ts>)...};
template <>
inline constexpr std::array<const std::type_info*, 0> output_types<void>{};

// Converts a fallback's value by the rules for inputs. For example, 0 can be a double, but 0.5 cannot be an int.
template <class T, class From>
T converted(From&& from) {
  if constexpr (std::is_arithmetic_v<T> &&
                (std::is_arithmetic_v<std::decay_t<From>> || std::same_as<std::decay_t<From>, Value>)) {
    return Value::of(std::forward<From>(from)).template as<T>();
  } else {
    static_assert(std::is_convertible_v<From, T>,
                  "cellflow: a fallback is a value or a Ref of its node's type, or a function that gives one from an "
                  "optional NodeContext& and its Refs");
    return std::forward<From>(from);
  }
}

}  // namespace detail

template <class F, class... Refs>
Node Node::fallback(F function, const Refs&... inputs) const {
  if constexpr (detail::check_node_function<F, typename Refs::value_type...>()) {
    using Bound = detail::BoundFunction<F, typename Refs::value_type...>;
    set_fallback(std::make_shared<Bound>(std::move(function)), std::array<Node, sizeof...(Refs)>{inputs...},
                 detail::output_types<typename Bound::Result>);
  }
  return *this;
}

template <class T>
template <class F, class... Refs>
Ref<T> Ref<T>::fallback(F spare, const Refs&... inputs) const {
  if constexpr (std::same_as<F, Ref<T>> && sizeof...(Refs) == 0) {
    Node::fallback([](const T& value) { return value; }, spare);
  } else if constexpr (!detail::CallableAsNode<F&, typename Refs::value_type...> && sizeof...(Refs) == 0) {
    Node::fallback([value = detail::converted<T>(std::move(spare))] { return value; });
  } else if constexpr (detail::check_node_function<F, typename Refs::value_type...>()) {
    using Bound = detail::BoundFunction<F, typename Refs::value_type...>;
    if constexpr (detail::is_tuple<typename Bound::Result>) {
      Node::fallback(std::move(spare), inputs...);
    } else {
      auto typed = [function = std::move(spare)](NodeContext& context, const typename Refs::value_type&... values) {
        return detail::converted<T>(Bound::invoke(function, context, values...));
      };
      Node::fallback(std::move(typed), inputs...);
    }
  }
  return *this;
}

template <class T>
Ref<T> Graph::input(std::string_view name) {
  static_assert(std::same_as<T, detail::Stored<T>>,
                "cellflow: an input owns its value; use a plain type or std::string");
  return detail::NodeBuilder::input<T>(builder(), name, std::nullopt);
}

template <class T>
Ref<T> Graph::input(std::string_view name, std::type_identity_t<T> default_value) {
  static_assert(std::same_as<T, detail::Stored<T>>,
                "cellflow: an input owns its value; use a plain type or std::string");
  return detail::NodeBuilder::input<T>(builder(), name, detail::wrap<T>(std::move(default_value)));
}

template <class T>
Ref<detail::Stored<T>> Graph::constant(T&& value) {
  return detail::NodeBuilder::to_ref(builder(), std::forward<T>(value));
}

template <class F, class... Refs>
auto Graph::node(std::string_view name, F function, const Refs&... inputs) {
  constexpr bool all_refs = (detail::is_ref<Refs> && ...);
  static_assert(
      all_refs,
      "cellflow: a node's inputs are Refs; pass a plain value through constant(), and a void node to after()");
  if constexpr (all_refs) {
    if constexpr (detail::check_node_function<F, detail::PassedType<Refs>...>()) {
      using Bound = detail::BoundFunction<F, detail::PassedType<Refs>...>;
      detail::NodeBuilder node(builder(), detail::NodeKind::function, name);
      node.add_arguments(inputs...);
      node.set_function(std::make_unique<Bound>(std::move(function)));
      return node.finish(detail::outputs_for(node, std::type_identity<typename Bound::Result>()));
    }
  }
}

template <class T, class F, class... Refs>
auto Graph::async_node(std::string_view name, F function, const Refs&... inputs) {
  if constexpr (detail::check_async_function<T, F, detail::PassedType<Refs>...>()) {
    detail::NodeBuilder node(builder(), detail::NodeKind::function, name);
    node.add_arguments(inputs...);
    node.set_async_function(
        std::make_unique<detail::AsyncFunction<T, F, detail::PassedType<Refs>...>>(std::move(function)));
    return node.finish(detail::outputs_for(node, std::type_identity<T>()));
  }
}

template <class F, class T>
auto Graph::batch_node(std::string_view name, F function, const Ref<T>& input, const BatchNodeOptions& batch) {
  using Bound = detail::BoundBatch<F, T>;
  detail::NodeBuilder node(builder(), detail::NodeKind::function, name);
  node.add_argument(input);
  node.set_batch_function(Bound{std::make_shared<const F>(std::move(function))}, batch);
  return node.finish(std::tuple{node.output<typename Bound::Output>()});
}

template <class T>
Ref<std::vector<T>> Graph::gather(std::string_view name, const std::vector<Ref<T>>& inputs) {
  detail::NodeBuilder node(builder(), detail::NodeKind::function, name);
  for (const Ref<T>& input : inputs) node.add_argument(input);
  node.set_function(std::make_unique<detail::GatherFunction<T>>(inputs.size()));
  return node.finish(std::tuple{node.output<std::vector<T>>()});
}

template <class Lists, class Body>
auto Graph::map(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options) {
  detail::NodeBuilder node(builder(), detail::NodeKind::map, name);
  node.set_options(options, false);
  return detail::finish_loop(node, node.block(std::forward<Body>(body), node.iterate(lists)), std::tuple());
}

template <class Lists, class Body>
auto Graph::map_collect(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options) {
  detail::NodeBuilder node(builder(), detail::NodeKind::map, name);
  node.set_options(options, true);
  using Results = decltype(node.block(std::forward<Body>(body), node.iterate(lists)));
  static_assert(std::tuple_size_v<Results> <= 1,
                "cellflow: map_collect's body yields one value; put several in a struct");
  node.block(std::forward<Body>(body), node.iterate(lists));
  // A body that yields nothing collects nulls.
  using T = detail::RefType<std::conditional_t<std::tuple_size_v<Results> == 0, std::tuple<Ref<Value>>, Results>, 0>;
  return node.finish(std::tuple{node.list_output<Collected<T>, detail::OutcomeWriter<T>>()});
}

template <class L, class Body>
auto Graph::filter(std::string_view name, const Ref<L>& list, Body&& body, const MapOptions& options) {
  detail::NodeBuilder node(builder(), detail::NodeKind::map, name);
  node.set_options(options, false);
  node.set_reshape(detail::NodeBuilder::Reshape::filter);
  [[maybe_unused]] const auto results = node.block(std::forward<Body>(body), node.iterate(list));
  static_assert(std::same_as<decltype(results), const std::tuple<Ref<bool>>>,
                "cellflow: a filter's body yields a bool");
  return node.finish(std::tuple{node.list_output<std::vector<detail::ItemOf<L>>, detail::FilterWriter<L>>()});
}

template <class Lists, class Body>
auto Graph::flat_map(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options) {
  detail::NodeBuilder node(builder(), detail::NodeKind::map, name);
  node.set_options(options, false);
  node.set_reshape(detail::NodeBuilder::Reshape::flat_map);
  using Results = decltype(node.block(std::forward<Body>(body), node.iterate(lists)));
  using L = detail::RefType<std::conditional_t<std::tuple_size_v<Results> == 1, Results, std::tuple<Ref<bool>>>, 0>;
  static_assert(detail::Iterable<L>, "cellflow: flat_map's body yields one list, such as a Ref<std::vector<T>>");
  node.block(std::forward<Body>(body), node.iterate(lists));
  return node.finish(std::tuple{node.list_output<std::vector<detail::ItemOf<L>>, detail::FlatWriter<L>>()});
}

template <class Body>
auto Graph::in_order(std::string_view name, Body&& body) {
  return in_order(name, carry(), std::forward<Body>(body));
}

template <class... Values, class Body>
auto Graph::in_order(std::string_view name, detail::Carry<Values...> start, Body&& body) {
  detail::NodeBuilder node(builder(), detail::NodeKind::in_order, name);
  auto carried = node.start_from(std::move(start));
  [[maybe_unused]] auto results = node.block(std::forward<Body>(body), carried);
  return detail::finish_stage<decltype(results)>(node, detail::yields_among<decltype(results), decltype(carried)>());
}

template <class In, class Body, class Out>
Ref<std::int64_t> Graph::stream(std::string_view name, const Ref<Source<In>>& source, Body&& body,
                                const Ref<Sink<Out>>& sink, const StreamOptions& options) {
  detail::NodeBuilder node(builder(), detail::NodeKind::stream, name);
  [[maybe_unused]] const auto results =
      node.block(std::forward<Body>(body), node.connect<detail::VectorWriter<Out>>(source, sink, options));
  static_assert(std::same_as<decltype(results), const std::tuple<Ref<Out>>>,
                "cellflow: a stream's body yields one value, of the type that its Sink takes");
  return node.finish(std::tuple{node.output<std::int64_t>()});
}

template <class In, class Body, class Out>
Ref<std::int64_t> Graph::stream_collect(std::string_view name, const Ref<Source<In>>& source, Body&& body,
                                        const Ref<Sink<Outcome<Out>>>& sink, const StreamOptions& options) {
  using Writer = detail::OutcomeWriter<Out, std::vector<Outcome<Out>>>;
  detail::NodeBuilder node(builder(), detail::NodeKind::stream, name);
  node.set_options({}, true);
  [[maybe_unused]] const auto results =
      node.block(std::forward<Body>(body), node.connect<Writer>(source, sink, options));
  static_assert(std::same_as<decltype(results), const std::tuple<Ref<Out>>>,
                "cellflow: a stream's body yields one value, of the type whose Outcome its Sink takes");
  return node.finish(std::tuple{node.output<std::int64_t>()});
}

template <class L, class Start, class F>
auto Graph::reduce(std::string_view name, const Ref<L>& list, Start&& start, F function) {
  static_assert(detail::Iterable<L>, "cellflow: reduce needs a Ref to a list, such as Ref<std::vector<T>>");
  using T = detail::ItemOf<L>;
  static_assert(std::is_invocable_r_v<T, const F&, T, const T&> && detail::narrows_nothing<F, T, T>(),
                "cellflow: reduce needs a const-callable function from two items to one of the same type");
  detail::NodeBuilder node(builder(), detail::NodeKind::reduce, name);
  Ref<T> first;
  if constexpr (detail::is_ref<std::decay_t<Start>>) {
    static_assert(std::same_as<std::decay_t<Start>, Ref<T>>, "cellflow: reduce starts from a value of the items' type");
    first = std::forward<Start>(start);
  } else if constexpr (std::is_arithmetic_v<T>) {
    // The start is converted by the rules for inputs: 0 can be a double, but 0.5 cannot be an int.
    first = constant(Value::of(std::forward<Start>(start)).template as<T>());
  } else {
    first = constant(T(std::forward<Start>(start)));
  }
  node.set_reducer(std::make_unique<detail::BoundReducer<L, F>>(std::move(function)), list, detail::list_reader<L>,
                   first);
  return node.finish(std::tuple{node.output<T>()});
}

template <class Lists, class Body>
auto Graph::for_each(std::string_view name, const Lists& lists, Body&& body) {
  return for_each(name, lists, carry(), std::forward<Body>(body));
}

template <class Lists, class... Values, class Body>
auto Graph::for_each(std::string_view name, const Lists& lists, detail::Carry<Values...> start, Body&& body) {
  detail::NodeBuilder node(builder(), detail::NodeKind::for_each, name);
  const auto items = node.iterate(lists);
  const auto carried = node.start_from(std::move(start));
  return detail::finish_loop(node, node.block(std::forward<Body>(body), std::tuple_cat(items, carried)), carried);
}

template <class... Values, class Condition, class Body>
auto Graph::while_loop(std::string_view name, detail::Carry<Values...> start, Condition&& condition, Body&& body,
                       const WhileOptions& options) {
  detail::NodeBuilder loop(builder(), detail::NodeKind::while_loop, name);
  loop.set_options(options);
  auto carried = loop.start_from(std::move(start));
  if constexpr (detail::tests_values<std::decay_t<Condition>, decltype(carried)>) {
    const auto test = [&](const auto&... refs) {
      return node("condition", std::forward<Condition>(condition), refs...);
    };
    detail::add_condition(loop, test, carried);
  } else {
    detail::add_condition(loop, std::forward<Condition>(condition), carried);
  }
  return detail::finish_loop(loop, loop.block(std::forward<Body>(body), carried), carried);
}

template <class... Arms>
auto Graph::branch(std::string_view name, Arms... arms) {
  static_assert(sizeof...(Arms) > 0, "cellflow: a branch needs at least one arm");
  constexpr bool exhaustive = std::array{Arms::is_otherwise...}.back();
  static_assert((int{Arms::is_otherwise} + ...) == int{exhaustive},
                "cellflow: otherwise() must be a branch's last arm");
  detail::NodeBuilder node(builder(), detail::NodeKind::branch, name);
  const std::tuple<decltype(detail::add_arm(node, arms))...> results{detail::add_arm(node, arms)...};
  using Results = std::remove_cvref_t<decltype(std::get<0>(results))>;
  static_assert((std::same_as<Results, decltype(detail::add_arm(node, arms))> && ...),
                "cellflow: every arm of a branch must yield the same types");
  static_assert(exhaustive || std::tuple_size_v<Results> == 0,
                "cellflow: a branch that yields a value needs otherwise()");
  return node.finish(detail::outputs_like(node, std::get<0>(results)));
}

template <class... Arms>
auto Graph::race(std::string_view name, Arms... arms) {
  static_assert(sizeof...(Arms) > 0, "cellflow: a race needs at least one arm");
  detail::NodeBuilder node(builder(), detail::NodeKind::race, name);
  const std::tuple<decltype(detail::add_racing_arm(node, arms))...> results{detail::add_racing_arm(node, arms)...};
  using Results = std::remove_cvref_t<decltype(std::get<0>(results))>;
  static_assert((std::same_as<Results, decltype(detail::add_racing_arm(node, arms))> && ...),
                "cellflow: every arm of a race must yield the same types");
  return node.finish(detail::outputs_like(node, std::get<0>(results)));
}

template <class... Ts>
auto Graph::call(std::string_view name, const detail::Callee& plan, const std::vector<detail::CallInput>& inputs,
                 const std::vector<std::string>& outputs) {
  detail::NodeBuilder node(builder(), detail::NodeKind::call, name);
  node.set_call(plan, inputs, outputs, {detail::conform<Ts>...});
  return node.finish(detail::outputs_like(node, std::tuple<Ref<Ts>...>()));
}

template <class T>
Ref<Memory> Graph::update(std::string_view skill, const Ref<T>& output) {
  return detail::NodeBuilder::update(builder(), skill, output, typeid(T), nullptr);
}

template <class L>
Ref<Memory> Graph::update_each(std::string_view skill, const Ref<L>& outputs) {
  static_assert(detail::Iterable<L>, "cellflow: update_each needs a Ref to a list, such as the result of a map");
  return detail::NodeBuilder::update(builder(), skill, outputs, *detail::update_items<L>.type,
                                     &detail::update_items<L>);
}

template <class T, class... Question>
Ref<T> Graph::pause(std::string_view name, const Ref<Question>&... question) {
  static_assert(sizeof...(Question) <= 1,
                "cellflow: a pause takes one question; put several values in a struct or a Map");
  static_assert(detail::Encodable<T> && detail::Decodable<T>, "cellflow: an answer's type needs a Codec");
  detail::NodeBuilder node(builder(), detail::NodeKind::pause, name);
  (node.add_argument(question), ...);
  return node.finish(std::tuple{node.output<T>()});
}

template <class Body>
auto Graph::subgraph(std::string_view name, Body&& body) {
  detail::NodeBuilder node(builder(), detail::NodeKind::subgraph, name);
  return node.finish(detail::outputs_like(node, node.block(std::forward<Body>(body))));
}

}  // namespace cellflow
