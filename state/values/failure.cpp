#include <cellflow/error.hpp>
#include <cellflow/failure.hpp>
#include <exception>
#include <memory>
#include <string>
#include <utility>

namespace cellflow {

Failure::Failure(std::string node, Context context, std::string message, std::exception_ptr cause, Kind kind,
                 bool timed_out)
    : Error(node + " at " + context.to_string() + ": " + message),
      details_(std::make_shared<const Details>(
          Details{std::move(node), std::move(context), std::move(message), std::move(cause), kind, timed_out})) {}

}  // namespace cellflow
