#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace cellflow {

// Any one object that the caller gives to a run, and that its nodes read through NodeContext::caller_data(). It is
// never saved or traced. To share something that nodes change, such as a pool of connections, give a std::shared_ptr to
// it.
class CallerData {
 public:
  CallerData() noexcept = default;

  template <class T>
    requires(!std::same_as<std::decay_t<T>, CallerData>)
  CallerData(T&& object)  // NOLINT(bugprone-forwarding-reference-overload): it is constrained
      : object_(std::make_shared<std::decay_t<T>>(std::forward<T>(object))), type_(&typeid(std::decay_t<T>)) {}

  bool has_value() const noexcept { return object_ != nullptr; }

  // Throws TypeError unless the object's type is exactly T.
  template <class T>
  const T& get() const {
    return *static_cast<const T*>(checked(typeid(T)));
  }

 private:
  const void* checked(const std::type_info& wanted) const;

  std::shared_ptr<const void> object_;
  const std::type_info* type_ = nullptr;
};

}  // namespace cellflow
