#include <atomic>
#include <bit>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>

namespace cellflow {

namespace {

// Packs up to 8 bytes into a word, with the first byte lowest.
std::uint64_t word_of(std::string_view bytes) noexcept {
  const auto part = [&]<class Part>(Part loaded, std::size_t at) {
    std::memcpy(&loaded, bytes.data() + at, sizeof loaded);
    return std::uint64_t{loaded} << (8 * at);
  };
  if (bytes.size() >= 4) return part(std::uint32_t{}, 0) | part(std::uint32_t{}, bytes.size() - 4);
  if (bytes.empty()) return 0;
  return part(std::uint8_t{}, 0) | part(std::uint8_t{}, bytes.size() / 2) | part(std::uint8_t{}, bytes.size() - 1);
}

}  // namespace

void detail::Box::release() noexcept {
  // The release half orders this holder's reads before the deletion. The acquire half lets the last holder see that all
  // other holders have finished reading.
  if (unique() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

Value::Value(const char* text) : Value(text != nullptr ? Value(std::string_view(text)) : Value()) {}

Value::Value(std::string_view text) {
  if (text.size() > short_capacity) {
    *this = detail::wrap<std::string>(text);
    return;
  }
  words_[1] = static_cast<std::uint64_t>(Tag::short_string) << tag_shift | std::uint64_t{text.size()} << size_shift;
  if constexpr (std::endian::native == std::endian::little) {
    // The text is stored a word at a time, because reading a word that was just written byte by byte stalls the CPU.
    words_[0] = word_of(text.substr(0, 8));
    if (text.size() > 8) words_[1] |= word_of(text.substr(8));
  } else if (!text.empty()) {
    std::memcpy(words_, text.data(), text.size());
  }
}

Value::Value(std::string text)
    : Value(text.size() > short_capacity ? detail::wrap<std::string>(std::move(text)) : Value(std::string_view(text))) {
}

Value::Value(List list) : Value(detail::wrap<List>(std::move(list))) {}

Value::Value(Map map) : Value(detail::wrap<Map>(std::move(map))) {}

Value::Kind Value::kind() const noexcept {
  switch (tag()) {
    case Tag::null: return Kind::null;
    case Tag::boolean: return Kind::boolean;
    case Tag::integer:
    case Tag::big_unsigned: return Kind::integer;
    case Tag::real: return Kind::real;
    case Tag::short_string:
    case Tag::string: return Kind::string;
    case Tag::list: return Kind::list;
    case Tag::map: return Kind::map;
    case Tag::object: break;
  }
  return Kind::object;
}

std::string_view Value::as_string() const {
  if (tag() == Tag::short_string) {
    return {reinterpret_cast<const char*>(words_), static_cast<std::uint8_t>(words_[1] >> size_shift)};
  }
  if (tag() != Tag::string) detail::throw_mismatch(typeid(std::string), *this);
  return detail::read<std::string>(*this);
}

const List& Value::as_list() const {
  if (tag() != Tag::list) detail::throw_mismatch(typeid(List), *this);
  return detail::read<List>(*this);
}

const Map& Value::as_map() const {
  if (tag() != Tag::map) detail::throw_mismatch(typeid(Map), *this);
  return detail::read<Map>(*this);
}

const Value& Value::at(std::string_view key) const { return as_map().at(key); }

const Value& Value::at(std::size_t index) const {
  const List& list = as_list();
  if (index >= list.size()) {
    throw Error("index " + std::to_string(index) + " is outside a list of " + std::to_string(list.size()));
  }
  return list[index];
}

Value Value::plain() const {
  if (tag() == Tag::list) {
    List list;
    list.reserve(as_list().size());
    for (const Value& item : as_list()) list.push_back(item.plain());
    return list;
  }
  if (tag() == Tag::map) {
    Map map;
    for (const auto& [key, item] : as_map()) map.set(key, item.plain());
    return map;
  }
  if (tag() != Tag::object) return *this;
  const detail::Type& type = *box()->type();
  if (type.encode == nullptr) {
    throw TypeError(detail::type_name(*type.info) + " has no Codec; specialise cellflow::Codec for it");
  }
  return type.encode(box()->object()).plain();
}

std::string Value::to_json() const {
  std::string text;
  detail::JsonWriter(text).value(*this);
  return text;
}

bool Value::equals(const Value& other) const {
  const auto encodes = [](const Value& value) {
    return value.tag() == Tag::object && value.box()->type()->encode != nullptr;
  };
  if (encodes(*this)) return other.equals(box()->type()->encode(box()->object()));
  if (encodes(other)) return other.equals(*this);
  if (kind() != other.kind()) return false;
  switch (kind()) {
    case Kind::null: return true;
    case Kind::boolean:
    case Kind::integer: return tag() == other.tag() && words_[0] == other.words_[0];
    case Kind::real: return detail::read<double>(*this) == detail::read<double>(other);
    case Kind::string: return as_string() == other.as_string();
    case Kind::list: return as_list() == other.as_list();
    case Kind::map: return as_map() == other.as_map();
    case Kind::object: break;
  }
  return box()->object() == other.box()->object() && *box()->type()->info == *other.box()->type()->info;
}

std::ostream& Value::print(std::ostream& out) const { return out << to_json(); }

}  // namespace cellflow
