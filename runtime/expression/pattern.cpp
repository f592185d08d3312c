#include "runtime/expression/pattern.hpp"

#include <re2/re2.h>

#include <cellflow/error.hpp>

namespace cellflow::detail::cel {

Pattern::Pattern(std::string_view source)
    : compiled_(std::make_shared<RE2>(re2::StringPiece(source.data(), source.size()), RE2::Quiet)) {
  if (!compiled_->ok()) throw Error("the regular expression is malformed: " + compiled_->error());
}

bool Pattern::matches(std::string_view text) const { return RE2::PartialMatch({text.data(), text.size()}, *compiled_); }

}  // namespace cellflow::detail::cel
