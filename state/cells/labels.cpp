#include "state/cells/labels.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cellflow/error.hpp>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <system_error>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t uuid_bytes = 16;
constexpr std::uint64_t most_tags = 1000;
constexpr std::string_view more_tags = "$more";

// Formats 16 random bytes as a version 4 UUID.
std::string uuid(std::span<unsigned char> random) {
  constexpr std::string_view hex = "0123456789abcdef";
  random[6] = (random[6] & 0x0FU) | 0x40U;
  random[8] = (random[8] & 0x3FU) | 0x80U;
  std::string text = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  std::size_t at = 0;
  for (const unsigned char byte : random) {
    if (text[at] == '-') ++at;
    text[at++] = hex[byte >> 4U];
    text[at++] = hex[byte & 0xFU];
  }
  return text;
}

// The last digits of a generated id are a hash of the others, so that it can be told from one that was given.
constexpr std::size_t check_digits = 8;

std::string with_check_digits(std::string_view id) {
  std::string text(id.substr(0, id.size() - check_digits));
  std::uint64_t hash = digest(std::string_view(text));
  for (std::size_t i = 0; i < check_digits; ++i) {
    text += "0123456789abcdef"[hash & 0xFU];
    hash >>= 4U;
  }
  return text;
}

// Generates each id that is empty. The random bytes come from the kernel on every call, because a generator inside the
// process would repeat its output after a fork.
std::unique_ptr<const Ids> complete_ids(std::string_view request, std::string_view session, std::string_view user) {
  std::array<unsigned char, 3 * uuid_bytes> random{};
  if ((request.empty() || session.empty() || user.empty()) && getentropy(random.data(), random.size()) != 0) {
    throw Error("cannot generate an id: " + std::generic_category().message(errno));
  }
  const auto id = [&](std::string_view given, std::size_t part) {
    return given.empty() ? with_check_digits(uuid(std::span(random).subspan(part * uuid_bytes, uuid_bytes)))
                         : std::string(given);
  };
  return std::make_unique<const Ids>(Ids{id(request, 0), id(session, 1), id(user, 2)});
}

}  // namespace

bool is_generated_id(std::string_view id) { return id.size() > check_digits && with_check_digits(id) == id; }

void Labels::set_ids(std::string_view request_id, std::string_view session_id, std::string_view user_id) {
  // Relaxed: no other thread can reach the labels yet.
  ids_.store(complete_ids(request_id, session_id, user_id).release(), std::memory_order_relaxed);
}

const Ids& Labels::ids() const {
  // Acquire: pairs with the compare-exchange below, so the ids are fully written.
  const Ids* ids = ids_.load(std::memory_order_acquire);
  if (ids != nullptr) return *ids;
  std::unique_ptr<const Ids> fresh = complete_ids({}, {}, {});
  // The release half publishes the new ids. On failure, the acquire half makes the other thread's ids visible.
  if (ids_.compare_exchange_strong(ids, fresh.get(), std::memory_order_acq_rel)) return *fresh.release();
  return *ids;
}

void Labels::add_tag(std::string_view tag) {
  const std::uint64_t hash = std::hash<std::string_view>()(tag);
  // Inside a loop the tag is usually present already, and this check writes no shared memory.
  if (tags_.find(hash, tag) != nullptr) return;
  // Tags can come from input data, so their number is limited.
  // Relaxed, in both accesses: next_order_ only counts and sorts the tags, and publishes nothing.
  if (next_order_.load(std::memory_order_relaxed) >= most_tags && tag != more_tags) {
    add_tag(more_tags);
    return;
  }
  tags_.find_or_insert(hash, tag, next_order_.fetch_add(1, std::memory_order_relaxed));
}

std::vector<std::string> Labels::parse_tags(const Value& tags) {
  if (tags.kind() == Value::Kind::string) return {tags.as<std::string>()};
  try {
    return tags.as<std::vector<std::string>>();
  } catch (const TypeError& error) {
    throw TypeError(std::string("\"$tags\" takes a string or a list of strings: ") + error.what());
  }
}

std::vector<std::string> Labels::tags() const {
  std::vector<const Tag*> found;
  tags_.for_each([&](const Tag& tag) { found.push_back(&tag); });
  std::ranges::sort(found, {}, &Tag::order);
  std::vector<std::string> texts;
  texts.reserve(found.size());
  for (const Tag* tag : found) texts.push_back(tag->text);
  return texts;
}

}  // namespace cellflow::detail
