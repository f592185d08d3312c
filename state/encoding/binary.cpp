#include "state/encoding/binary.hpp"

#include <bit>
#include <cellflow/error.hpp>
#include <cstddef>
#include <utility>

#include "state/encoding/expression_values.hpp"

namespace cellflow::detail {
namespace {

// The first byte of an encoded value. The numbers are stored in databases.
enum class TypeByte : std::uint8_t {
  null,
  no,
  yes,
  integer,
  big_unsigned,
  real,
  string,
  list,
  map,
  timestamp,
  time_span,
  none,
  some
};

constexpr int max_depth = 500;

[[noreturn]] void damaged() { throw TraceError("a checkpoint in the database is damaged"); }

void put_text(std::string& out, std::string_view text) {
  put_varint(out, text.size());
  out += text;
}

void put_nested(std::string& out, const Value& value, int depth) {
  if (depth > max_depth) throw TypeError("a value is nested more than " + std::to_string(max_depth) + " deep");
  const auto put_type = [&](TypeByte kind) { out += static_cast<char>(kind); };
  const std::uint64_t bits = ValueAccess::bits(value);
  switch (ValueAccess::tag(value)) {
    case Tag::null: put_type(TypeByte::null); return;
    case Tag::boolean: put_type(bits != 0 ? TypeByte::yes : TypeByte::no); return;
    case Tag::integer:
      put_type(TypeByte::integer);
      // Zigzag encoding keeps small negative numbers short.
      put_varint(out, (bits << 1U) ^ (0 - (bits >> 63U)));
      return;
    case Tag::big_unsigned:
      put_type(TypeByte::big_unsigned);
      put_fixed(out, bits);
      return;
    case Tag::real:
      put_type(TypeByte::real);
      put_fixed(out, bits);
      return;
    case Tag::short_string:
    case Tag::string:
      put_type(TypeByte::string);
      put_text(out, value.as_string());
      return;
    case Tag::list:
      put_type(TypeByte::list);
      put_varint(out, value.as_list().size());
      for (const Value& item : value.as_list()) put_nested(out, item, depth + 1);
      return;
    case Tag::map:
      put_type(TypeByte::map);
      put_varint(out, value.as_map().size());
      for (const auto& [key, item] : value.as_map()) {
        put_text(out, key);
        put_nested(out, item, depth + 1);
      }
      return;
    case Tag::object: break;
  }
  if (const auto* time = object_in<Timestamp>(value)) {
    put_type(TypeByte::timestamp);
    put_fixed(out, static_cast<std::uint64_t>(time->seconds));
    put_varint(out, static_cast<std::uint64_t>(time->nanoseconds));
  } else if (const auto* span = object_in<TimeSpan>(value)) {
    put_type(TypeByte::time_span);
    put_fixed(out, static_cast<std::uint64_t>(span->nanoseconds));
  } else if (const auto* optional = object_in<OptionalValue>(value)) {
    put_type(optional->value ? TypeByte::some : TypeByte::none);
    if (optional->value) put_nested(out, *optional->value, depth + 1);
  } else {
    put_nested(out, value.plain(), depth);
  }
}

std::uint64_t digest_of_contents(const Value& value) {
  auto hash = static_cast<std::uint64_t>(value.kind());
  switch (value.kind()) {
    case Value::Kind::null: return hash;
    case Value::Kind::string: return combine_digests(hash, digest(value.as_string()));
    case Value::Kind::list:
      for (const Value& item : value.as_list()) hash = combine_digests(hash, digest(item));
      return hash;
    case Value::Kind::map:
      for (const auto& [key, item] : value.as_map())
        hash += combine_digests(digest(std::string_view(key)), digest(item));
      return hash;
    case Value::Kind::object: {
      const Box& box = *ValueAccess::box(value);
      if (box.type()->encode == nullptr) return digest(std::string_view(type_name(*box.type()->info)));
      return digest(box.type()->encode(box.object()));
    }
    default: return combine_digests(static_cast<std::uint64_t>(ValueAccess::tag(value)), ValueAccess::bits(value));
  }
}

}  // namespace

void put_varint(std::string& out, std::uint64_t number) {
  while (number >= 0x80) {
    out += static_cast<char>(number | 0x80U);
    number >>= 7U;
  }
  out += static_cast<char>(number);
}

void put_fixed(std::string& out, std::uint64_t number) {
  for (unsigned shift = 0; shift < 64; shift += 8) out += static_cast<char>(number >> shift);
}

void put_value(std::string& out, const Value& value) { put_nested(out, value, 0); }

std::string to_bytes(const Value& value) {
  std::string out;
  put_value(out, value);
  return out;
}

std::string_view ByteReader::bytes(std::uint64_t size) {
  if (size > rest_.size()) damaged();
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::uint64_t ByteReader::varint() {
  std::uint64_t number = 0;
  const std::string_view rest = rest_;
  const std::size_t most_bytes = std::min<std::size_t>(rest.size(), 10);
  for (std::size_t i = 0; i < most_bytes; ++i) {
    const auto byte = static_cast<unsigned char>(rest[i]);
    number |= std::uint64_t{byte & 0x7FU} << (7 * i);
    if (byte >= 0x80) continue;
    rest_.remove_prefix(i + 1);
    return number;
  }
  damaged();
}

std::uint64_t ByteReader::fixed() {
  std::uint64_t number = 0;
  for (const char byte : bytes(8)) number = (number >> 8U) | std::uint64_t{static_cast<unsigned char>(byte)} << 56U;
  return number;
}

std::size_t ByteReader::count() {
  const std::uint64_t items = varint();
  if (items > rest_.size()) damaged();
  return items;
}

Value ByteReader::value(int depth) {
  if (depth > max_depth) damaged();
  switch (static_cast<TypeByte>(bytes(1)[0])) {
    case TypeByte::null: return {};
    case TypeByte::no: return false;
    case TypeByte::yes: return true;
    case TypeByte::integer: {
      const std::uint64_t zigzag = varint();
      return static_cast<std::int64_t>((zigzag >> 1U) ^ (0 - (zigzag & 1U)));
    }
    case TypeByte::big_unsigned: return fixed();
    case TypeByte::real: return std::bit_cast<double>(fixed());
    case TypeByte::string: return bytes(varint());
    case TypeByte::list: {
      List list;
      for (std::size_t left = count(); left > 0; --left) list.push_back(value(depth + 1));
      return list;
    }
    case TypeByte::map: {
      Map map;
      for (std::size_t left = count(); left > 0; --left) {
        std::string key(bytes(varint()));
        map.set(std::move(key), value(depth + 1));
      }
      return map;
    }
    case TypeByte::timestamp: {
      const auto seconds = static_cast<std::int64_t>(fixed());
      const std::uint64_t nanoseconds = varint();
      if (seconds < Timestamp::first_second || seconds > Timestamp::last_second) damaged();
      if (std::cmp_greater_equal(nanoseconds, nanoseconds_in_second)) damaged();
      return Value::of(Timestamp{seconds, static_cast<std::int64_t>(nanoseconds)});
    }
    case TypeByte::time_span: return Value::of(TimeSpan{static_cast<std::int64_t>(fixed())});
    case TypeByte::none: return none();
    case TypeByte::some: return some(value(depth + 1));
  }
  damaged();
}

// Mixes the two digests with the finaliser of SplitMix64.
std::uint64_t combine_digests(std::uint64_t first, std::uint64_t second) noexcept {
  std::uint64_t mixed = ((first + 1) * 0x9E3779B97F4A7C15) + second;
  mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31U);
}

// The hash function is 64-bit FNV-1a.
std::uint64_t digest(std::string_view bytes) noexcept {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return hash;
}

std::uint64_t digest(const Value& value) {
  if (!ValueAccess::boxed(value)) return digest_of_contents(value);
  const Box& box = *ValueAccess::box(value);
  if (box.known_digest() == 0) box.remember_digest(digest_of_contents(value));
  return box.known_digest();
}

}  // namespace cellflow::detail
