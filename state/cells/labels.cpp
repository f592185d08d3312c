#include "state/cells/labels.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <span>
#include <system_error>

namespace cellflow::detail {
namespace {

constexpr std::size_t uuid_bytes = 16;
constexpr std::uint64_t most_tags = 1000;
constexpr std::string_view more_tags = "$more";

// A version 4 UUID.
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

// The randomness comes from the kernel each time: a generator of ours would repeat itself after a fork.
std::unique_ptr<const Ids> complete_ids(std::string_view request, std::string_view session, std::string_view user) {
  std::array<unsigned char, 3 * uuid_bytes> random{};
  if ((request.empty() || session.empty() || user.empty()) && getentropy(random.data(), random.size()) != 0) {
    throw Error("cannot generate an id: " + std::generic_category().message(errno));
  }
  const auto id = [&](std::string_view given, std::size_t part) {
    return given.empty() ? uuid(std::span(random).subspan(part * uuid_bytes, uuid_bytes)) : std::string(given);
  };
  return std::make_unique<const Ids>(Ids{id(request, 0), id(session, 1), id(user, 2)});
}

}  // namespace

Labels::Labels(std::string_view request_id, std::string_view session_id, std::string_view user_id)
    : ids_(request_id.empty() && session_id.empty() && user_id.empty()
               ? nullptr
               : complete_ids(request_id, session_id, user_id).release()) {}

// Relaxed: no other thread uses the labels any more.
Labels::~Labels() { delete ids_.load(std::memory_order_relaxed); }

const Ids& Labels::ids() const {
  const Ids* ids = ids_.load(std::memory_order_acquire);  // Acquire: pairs with the exchange below.
  if (ids != nullptr) return *ids;
  std::unique_ptr<const Ids> fresh = complete_ids({}, {}, {});
  // Release publishes these ids; acquire, on failure, reads those that came first.
  return ids_.compare_exchange_strong(ids, fresh.get(), std::memory_order_acq_rel) ? *fresh.release() : *ids;
}

void Labels::add_tag(std::string_view tag) {
  const std::uint64_t hash = std::hash<std::string_view>()(tag);
  if (tags_.find(hash, tag) != nullptr) return;  // the usual case in a loop, and it writes nothing
  // Tags can come from data, and must not grow with it. Relaxed, both: the number only counts and sorts them.
  if (next_order_.load(std::memory_order_relaxed) >= most_tags && tag != more_tags) return add_tag(more_tags);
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
