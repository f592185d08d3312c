// The Value and Map classes. Include <cellflow/value.hpp>, which also defines their templates.
#pragma once

#include <bit>
#include <cellflow/detail/box.hpp>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellflow {

class Map;
using List = std::vector<Value>;

namespace detail {

struct ValueAccess;

// Says how a Value is stored. With `string` and every later tag, the Value points to a Box.
enum class Tag : std::uint8_t { null, boolean, integer, big_unsigned, real, short_string, string, list, map, object };

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(std::int64_t);

}  // namespace detail

// An immutable value of 16 bytes. Null, bools, numbers and strings of up to 14 bytes are inline. Longer strings,
// lists, maps and C++ objects are shared, so a copy costs one reference count.
//
//   Value order = Map{{"id", 7}, {"lines", List{1, 2}}};
//   order.at("id").as<int>();          // 7
//   Value::of(Point{1, 2}).get_if<Point>();
//
// Threads: like a shared_ptr to a const object. Any number may read or copy one Value while none assigns to it.
class Value {
 public:
  enum class Kind : std::uint8_t { null, boolean, integer, real, string, list, map, object };

  Value() noexcept = default;
  Value(std::nullptr_t) noexcept {}
  template <std::same_as<bool> T>  // This is a template so that a pointer cannot convert to a bool Value.
  Value(T flag) noexcept : Value(Tag::boolean, flag ? 1U : 0U) {}
  template <detail::Integer T>
  Value(T number) noexcept : Value(tag_for(number), static_cast<std::uint64_t>(number)) {}
  Value(double number) noexcept : Value(Tag::real, std::bit_cast<std::uint64_t>(number)) {}
  Value(const char* text);
  Value(std::string_view text);
  Value(std::string text);
  Value(List list);
  Value(Map map);

  // Holds any C++ object, moved or copied in.
  template <class T>
  static Value of(T&& object);

  // Holds an object that the caller also keeps, without copying it. The object must not change while a Value refers to
  // it.
  template <class T>
  static Value share(std::shared_ptr<T> object);

  [[gnu::always_inline]] Value(const Value& other) noexcept : words_{alone(other.words_[0]), other.words_[1]} {
    if (boxed()) box()->retain();
  }
  Value(Value&& other) noexcept : words_{alone(other.words_[0]), std::exchange(other.words_[1], 0)} {}
  Value& operator=(Value other) noexcept {
    // This swaps the first words. Each word goes through alone() so that it is loaded separately.
    words_[0] = alone(std::exchange(other.words_[0], alone(words_[0])));
    std::swap(words_[1], other.words_[1]);
    return *this;
  }
  ~Value() {
    if (boxed()) box()->release();
  }

  Kind kind() const noexcept;
  bool is_null() const noexcept { return tag() == Tag::null; }

  // Returns a copy as a T. Numbers convert when nothing is lost, and plain data is decoded by Codec<T>. Throws
  // TypeError if the value does not convert.
  template <class T>
  T as() const;

  // Returns a borrowed pointer to the C++ object if it has exactly this type, and otherwise null.
  template <class T>
  const T* get_if() const noexcept;

  // The results of these functions are borrowed from this Value. Each throws TypeError for a value of another kind.
  std::string_view as_string() const;
  const List& as_list() const;
  const Map& as_map() const;

  // Returns a map's entry or a list's item. Throws Error, naming the key or index, if there is none.
  const Value& at(std::string_view key) const;
  const Value& at(std::size_t index) const;

  // Returns the data with every C++ object replaced by its Codec's encoding. Throws TypeError if an object has no
  // Codec.
  Value plain() const;

  // Returns compact JSON. An object with no Codec becomes the string "<its type>". NaN and the infinities become
  // strings too.
  std::string to_json() const;

  // Compares the data. The order of map entries does not matter. Objects are compared through their Codec, or by
  // identity if they have none. The integer 1 is not equal to the double 1.0.
  friend bool operator==(const Value& left, const Value& right) { return left.equals(right); }
  friend std::ostream& operator<<(std::ostream& out, const Value& value) { return value.print(out); }

 private:
  friend struct detail::ValueAccess;
  using Tag = detail::Tag;

  // A short string fills the first 14 bytes; its size and the tag are the last two.
  static constexpr std::size_t short_capacity = 14;
  static constexpr unsigned size_shift = std::endian::native == std::endian::little ? 48 : 8;
  static constexpr unsigned tag_shift = std::endian::native == std::endian::little ? 56 : 0;

  Value(Tag tag, std::uint64_t bits) noexcept : words_{bits, static_cast<std::uint64_t>(tag) << tag_shift} {}

  // Returns `word` unchanged, but stops the compiler from loading both words with one instruction. Such a load stalls
  // the processor if the words were just stored separately.
  static std::uint64_t alone(std::uint64_t word) noexcept {
    __asm__("" : "+r"(word));
    return word;
  }

  template <class T>
  static constexpr Tag tag_for(T number) noexcept {
    if constexpr (std::unsigned_integral<T> && sizeof(T) == sizeof(std::int64_t)) {
      if (static_cast<std::int64_t>(number) < 0) return Tag::big_unsigned;
    }
    return Tag::integer;
  }

  Tag tag() const noexcept { return static_cast<Tag>(words_[1] >> tag_shift); }
  bool boxed() const noexcept { return tag() >= Tag::string; }
  detail::Box* box() const noexcept { return std::bit_cast<detail::Box*>(static_cast<std::uintptr_t>(words_[0])); }
  bool equals(const Value& other) const;
  std::ostream& print(std::ostream& out) const;

  std::uint64_t words_[2] = {0, 0};
};

// Maps string keys to values, and keeps the entries in insertion order. Build a Map, then move it into a Value.
class Map {
 public:
  using Entry = std::pair<std::string, Value>;

  Map() = default;
  Map(std::initializer_list<Entry> entries);

  // Adds an entry. If the key is present, its value is replaced and the entry keeps its position.
  void set(std::string key, Value value);

  const Value* find(std::string_view key) const noexcept;
  const Value& at(std::string_view key) const;  // throws Error, naming the key

  std::size_t size() const noexcept { return entries_.size(); }
  bool empty() const noexcept { return entries_.empty(); }
  std::vector<Entry>::const_iterator begin() const noexcept { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const noexcept { return entries_.end(); }

  bool operator==(const Map& other) const;

 private:
  std::size_t position(std::string_view key) const noexcept;
  std::size_t bucket(std::string_view key) const noexcept;

  std::vector<Entry> entries_;
  // A hash table of entry positions plus one, where 0 marks a free bucket. It is empty while the map is so small that a
  // scan is faster.
  std::vector<std::uint32_t> buckets_;
};

}  // namespace cellflow
