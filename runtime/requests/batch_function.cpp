#include "runtime/requests/batch_function.hpp"

#include <cellflow/error.hpp>
#include <string>
#include <utility>

#include "runtime/requests/request.hpp"

namespace cellflow::detail {
namespace {

// One execution of a batch node. Its attempt keeps the plan alive, and with it the function.
class BatchItem final : public Request {
 public:
  BatchItem(NodeContext& context, const BatchFunction& function, Value item)
      : Request(context), function_(function), item_(std::move(item)) {}

 private:
  static BatchItem& of(Request& request) noexcept {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): a flight's requests are all of one class
    return static_cast<BatchItem&>(request);
  }

  void send(const std::shared_ptr<Flight>& flight) override {
    List items;
    items.reserve(flight->requests().size());
    for (const std::shared_ptr<Request>& request : flight->requests()) items.push_back(of(*request).item_);
    std::vector<ItemResult<Value>> results = function_(node_context(), items);
    if (results.size() != items.size()) {
      throw Error("the function gave " + std::to_string(results.size()) + " results for a batch of " +
                  std::to_string(items.size()));
    }
    if (flight->starts_over_if_first_is_stopped()) return;
    for (std::size_t i = 0; i < results.size(); ++i) of(*flight->requests()[i]).end_with(std::move(results[i]));
  }

  void end_with(ItemResult<Value> result) noexcept {
    try {
      if (const auto* error = std::get_if<std::exception_ptr>(&result)) {
        refuse(*error);
      } else {
        publish(take_tags(std::get<Value>(std::move(result)), node_context()));
      }
    } catch (...) {
      refuse(std::current_exception());
    }
  }

  const BatchFunction& function_;
  const Value item_;
};

class BatchNodeFunction final : public Function {
 public:
  explicit BatchNodeFunction(BatchFunction function) noexcept : function_(std::move(function)) {}

  void call(const Operand* arguments, Levels levels, Slot* /*outputs*/, NodeContext& context) const override {
    Request::submit(std::make_shared<BatchItem>(context, function_, arguments[0].in(levels)));
  }

 private:
  const BatchFunction function_;
};

}  // namespace

std::unique_ptr<const Function> function_of_batches(BatchFunction function) {
  return std::make_unique<BatchNodeFunction>(std::move(function));
}

}  // namespace cellflow::detail
