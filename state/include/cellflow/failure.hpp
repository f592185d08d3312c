#pragma once

#include <cellflow/context.hpp>
#include <cellflow/error.hpp>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>

namespace cellflow {

// Why a node has no value. what() reads `orders.priced.net at [2].[1]: division by zero`.
class Failure : public Error {
 public:
  // When there are several failures, the one whose kind comes first in this list is reported.
  enum class Kind : std::uint8_t {
    failed,     // the node threw, or timed out
    cancelled,  // the run was stopped
    paused,     // the node waits for an answer
  };

  Failure(std::string node, Context context, std::string message, std::exception_ptr cause = nullptr,
          Kind kind = Kind::failed, bool timed_out = false);

  const std::string& node() const noexcept { return details_->node; }
  const Context& context() const noexcept { return details_->context; }
  const std::string& message() const noexcept { return details_->message; }

  // What the node threw, for std::rethrow_exception. Null if nothing was thrown.
  std::exception_ptr cause() const noexcept { return details_->cause; }

  Kind kind() const noexcept { return details_->kind; }

  // Whether time ran out: a node's timeout, which is `failed`, or the run's deadline, which is `cancelled`.
  bool timed_out() const noexcept { return details_->timed_out; }

 private:
  struct Details {
    std::string node;
    Context context;
    std::string message;
    std::exception_ptr cause;
    Kind kind;
    bool timed_out;
  };

  std::shared_ptr<const Details> details_;  // shared, since copying an exception must not throw
};

}  // namespace cellflow
