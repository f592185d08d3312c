#pragma once

namespace cellflow::detail {

// Whether less than 256 KB, and less than a quarter, of the calling thread's stack is left. It is false on any other
// stack, such as a fiber's, whose size cannot be known.
bool is_stack_nearly_full() noexcept;

}  // namespace cellflow::detail
