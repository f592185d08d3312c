// Codecs for the standard containers, each available when its elements have one.
#pragma once

#include <array>
#include <cellflow/detail/storage.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace cellflow {
namespace detail {

// Matches std::map and std::unordered_map with std::string keys, without including either header.
template <class T>
concept StringKeyed = std::same_as<typename T::key_type, std::string> && requires(T map) {
  typename T::mapped_type;
  map.at(std::string());
};

template <class Sequence>
struct SequenceEncoder {
  using Item = typename Sequence::value_type;
  static constexpr bool structural = Structural<Item>;

  static Value encode(const Sequence& items) {
    List list;
    list.reserve(items.size());
    for (const auto& item : items) list.push_back(detail::encode<Item>(item));
    return list;
  }

  static void print(const Sequence& items, JsonWriter& json) {
    json.array(items, [&](const Item& item) { detail::print<Item>(item, json); });
  }
};

// Throws TypeError unless `value` is a list of `size` items.
const List& list_of_size(const Value& value, std::size_t size);

template <class Tuple, class... Items>
struct TupleCodec {
  static constexpr bool structural = (Structural<Items> && ...);

  static Value encode(const Tuple& tuple) {
    return std::apply([](const Items&... items) { return List{detail::encode(items)...}; }, tuple);
  }

  static Tuple decode(const Value& value)
    requires(Decodable<Items> && ...)
  {
    auto next = list_of_size(value, sizeof...(Items)).begin();
    // A braced list is evaluated from left to right, so each element takes the next item.
    return Tuple{(next++)->template as<Items>()...};
  }
};

}  // namespace detail

template <detail::Encodable T>
struct Codec<std::vector<T>> : detail::SequenceEncoder<std::vector<T>> {
  static std::vector<T> decode(const Value& value)
    requires detail::Decodable<T>
  {
    std::vector<T> items;
    items.reserve(value.as_list().size());
    for (const Value& item : value.as_list()) items.push_back(item.as<T>());
    return items;
  }
};

template <detail::Encodable T, std::size_t Size>
struct Codec<std::array<T, Size>> : detail::SequenceEncoder<std::array<T, Size>> {
  static std::array<T, Size> decode(const Value& value)
    requires detail::Decodable<T> && std::default_initializable<T>
  {
    const List& list = detail::list_of_size(value, Size);
    std::array<T, Size> items{};
    for (std::size_t i = 0; i < Size; ++i) items[i] = list[i].as<T>();
    return items;
  }
};

template <detail::Encodable T>
struct Codec<std::optional<T>> {
  static constexpr bool structural = detail::Structural<T>;

  static Value encode(const std::optional<T>& object) { return object ? detail::encode(*object) : Value(); }

  static std::optional<T> decode(const Value& value)
    requires detail::Decodable<T>
  {
    return value.is_null() ? std::optional<T>() : std::optional<T>(value.as<T>());
  }
};

template <detail::Encodable First, detail::Encodable Second>
struct Codec<std::pair<First, Second>> : detail::TupleCodec<std::pair<First, Second>, First, Second> {};

template <detail::Encodable... Items>
struct Codec<std::tuple<Items...>> : detail::TupleCodec<std::tuple<Items...>, Items...> {};

template <detail::StringKeyed T>
  requires detail::Encodable<typename T::mapped_type>
struct Codec<T> {
  using Item = typename T::mapped_type;
  static constexpr bool structural = detail::Structural<Item>;

  static Value encode(const T& entries) {
    Map map;
    for (const auto& [key, item] : entries) map.set(key, detail::encode(item));
    return map;
  }

  static void print(const T& entries, detail::JsonWriter& json) {
    json.object(entries, [&](const Item& item) { detail::print(item, json); });
  }

  static T decode(const Value& value)
    requires detail::Decodable<Item>
  {
    T entries;
    for (const auto& [key, item] : value.as_map()) entries.emplace(key, item.template as<Item>());
    return entries;
  }
};

}  // namespace cellflow
