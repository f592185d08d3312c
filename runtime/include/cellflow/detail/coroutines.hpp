#pragma once

#include <coroutine>
#include <type_traits>

namespace cellflow::detail {

// The result of a coroutine that somebody has to await. A generator is a value like any other, which its reader runs.
template <class T>
concept CoroutineTask = std::is_class_v<T> && requires { typename std::coroutine_traits<T>::promise_type; } &&
                        !requires(T& range) { range.begin(); };

}  // namespace cellflow::detail
