#include "runtime/batch/batch_header.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include "runtime/durable/plan_identity.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

// The first release would find none of today's keys, and repeat every call, or would take any saved result
// for JSON. This trait makes it refuse to resume.
constexpr const char* key_trait = "the way in which a newer cellflow knows records";

// Returns the subjects of `own` that `other` has too. An aspect that only `other` has is added, as "nothing".
Map in_common(const Map& own, const Map& other) {
  Map common;
  for (const auto& [subject, aspects] : own) {
    const Value* others = other.find(subject);
    if (others == nullptr) continue;
    Map all = aspects.as_map();
    for (const auto& entry : others->as_map()) {
      if (all.find(entry.first) == nullptr) all.set(entry.first, "nothing");
    }
    common.set(subject, std::move(all));
  }
  return common;
}

}  // namespace

// The first release stored only the first four values.
BatchHeader BatchHeader::decode(std::string_view bytes) {
  const List values = from_bytes(bytes).as_list();
  const auto flag_at = [&](std::size_t position) { return position < values.size() && values[position].as<bool>(); };
  BatchHeader header{
      .file = values.at(1).as<std::string>(),
      .runs = values.at(2).as<std::uint64_t>(),
      .is_finished = flag_at(3),
      .has_old_keys = values.size() == 4 || flag_at(4),
      .keeps_all_calls = flag_at(5),
      .has_changed = flag_at(6),
      .scripts = values.size() > 7 ? values[7].as_map() : Map(),
      .cached_nodes = values.size() > 8 ? values[8].as<std::vector<std::string>>() : std::vector<std::string>(),
      .counts_occurrences = flag_at(9),
      .result_form = values.size() > 10 ? values[10].as<std::string>() : "",
      .generation = values.size() > 11 ? values[11].as<std::uint64_t>() : 0,
      .is_of_first_release = values.size() == 4};
  for (const auto& [subject, aspects] : values.at(0).as_map()) {
    if (subject != key_trait) header.traits.set(subject, aspects);
  }
  return header;
}

std::string BatchHeader::encode() const {
  Map stored = traits;
  if (has_calls() || !result_form.empty()) stored.set(key_trait, Map());
  return to_bytes(List{std::move(stored), file, static_cast<std::int64_t>(runs), is_finished, has_old_keys,
                       keeps_all_calls, has_changed, scripts, Value::of(cached_nodes), counts_occurrences, result_form,
                       generation});
}

bool BatchHeader::has_calls() const {
  return std::ranges::any_of(traits, [](const auto& trait) {
    constexpr std::array<std::string_view, 5> kinds{"call", "exec", "worker", "python", "http"};
    const Value* kind = trait.second.as_map().find("kind");
    return kind != nullptr && std::ranges::count(kinds, kind->as_string()) != 0;
  });
}

std::string BatchHeader::changes_to(const Map& now) const {
  const Map saved_part = in_common(traits, now);
  std::string changed = changes_between(saved_part, in_common(now, traits));
  if (saved_part.size() == traits.size() && saved_part.size() == now.size()) return changed;
  return changes_between(traits, now) + (changed.empty() ? "" : "; " + changed);
}

}  // namespace cellflow::detail
