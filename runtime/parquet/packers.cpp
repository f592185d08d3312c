#include "runtime/parquet/packers.hpp"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>

#include <array>
#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellflow::detail::parquet_helper {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;

// Makes a Packer that gives `pack` the array as a Typed, for each row that is not null.
template <class Typed, class Pack>
Packer typed_packer(const ArrayPointer& array, const Pack& pack) {
  return [typed = std::static_pointer_cast<Typed>(array), has_nulls = array->null_count() != 0, pack](std::int64_t row,
                                                                                                      PackedText& out) {
    if (has_nulls && typed->IsNull(row)) {
      out.add(PackedKind::null);
    } else {
      pack(*typed, row, out);
    }
  };
}

ArrayPointer cast_to(const std::shared_ptr<arrow::DataType>& type, const ArrayPointer& array) {
  return checked(arrow::compute::Cast(*array, type));
}

constexpr std::int64_t nanoseconds_in_second = 1'000'000'000;

// Writes dates and times as ISO 8601 has them.
class TimeText {
 public:
  std::string_view text() const noexcept { return {characters_.data(), size_}; }

  // Returns false outside the years 1 to 9999.
  bool add_date(std::int64_t days) noexcept {
    if (days < -719'162 || days > 2'932'896) return false;
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
    const auto year = static_cast<unsigned>(static_cast<int>(date.year()));
    add_two_digits(year / 100);
    add_two_digits(year % 100);
    add('-');
    add_two_digits(static_cast<unsigned>(date.month()));
    add('-');
    add_two_digits(static_cast<unsigned>(date.day()));
    return true;
  }

  void add_time(std::int64_t nanoseconds) noexcept {
    const auto seconds = static_cast<unsigned>(nanoseconds / nanoseconds_in_second);
    add_two_digits(seconds / 3600);
    add(':');
    add_two_digits(seconds / 60 % 60);
    add(':');
    add_two_digits(seconds % 60);
    auto fraction = static_cast<unsigned>(nanoseconds % nanoseconds_in_second);
    if (fraction != 0) add('.');
    for (; fraction != 0; fraction = fraction % 100'000'000 * 10)
      add(static_cast<char>('0' + (fraction / 100'000'000)));
  }

  void add(char character) noexcept {
    characters_[size_] = character;
    ++size_;
  }

 private:
  void add_two_digits(unsigned number) noexcept {
    const std::array digits{static_cast<char>('0' + (number / 10)), static_cast<char>('0' + (number % 10))};
    put_raw(&characters_[size_], digits);
    size_ += digits.size();
  }

  std::array<char, 32> characters_{};
  std::size_t size_ = 0;
};

std::int64_t ticks_in_second(arrow::TimeUnit::type unit) noexcept {
  constexpr std::array<std::int64_t, 4> ticks{1, 1000, 1'000'000, 1'000'000'000};
  return ticks[static_cast<std::size_t>(unit)];
}

// Here and for timestamps, what has no ISO 8601 form, such as DuckDB's infinity, stays the number that the file has.
Packer date_packer(const ArrayPointer& array) {
  return typed_packer<arrow::Date32Array>(array,
                                          [](const arrow::Date32Array& dates, std::int64_t row, PackedText& out) {
                                            TimeText date;
                                            if (date.add_date(dates.Value(row))) {
                                              out.add_text(date.text());
                                            } else {
                                              out.add_integer(dates.Value(row));
                                            }
                                          });
}

Packer timestamp_packer(const ArrayPointer& array) {
  const auto& type = static_cast<const arrow::TimestampType&>(*array->type());
  const std::int64_t second = ticks_in_second(type.unit());
  const auto pack = [day = 86'400 * second, tick = nanoseconds_in_second / second, is_utc = !type.timezone().empty()](
                        const arrow::TimestampArray& times, std::int64_t row, PackedText& out) {
    const std::int64_t ticks = times.Value(row);
    const std::int64_t rest = ticks % day;
    TimeText time;
    const bool is_at_an_end = ticks < INT64_MIN + nanoseconds_in_second || ticks > INT64_MAX - nanoseconds_in_second;
    if (is_at_an_end || !time.add_date((ticks / day) - (rest < 0 ? 1 : 0))) {
      out.add_integer(ticks);
      return;
    }
    time.add('T');
    time.add_time((rest < 0 ? rest + day : rest) * tick);
    if (is_utc) time.add('Z');
    out.add_text(time.text());
  };
  return typed_packer<arrow::TimestampArray>(array, pack);
}

template <class Times>
Packer time_packer(const ArrayPointer& array) {
  const std::int64_t second = ticks_in_second(static_cast<const arrow::TimeType&>(*array->type()).unit());
  return typed_packer<Times>(array, [second](const Times& times, std::int64_t row, PackedText& out) {
    if (times.Value(row) < 0 || times.Value(row) >= 86'400 * second) {
      out.add_integer(times.Value(row));
      return;
    }
    TimeText time;
    time.add_time(times.Value(row) * (nanoseconds_in_second / second));
    out.add_text(time.text());
  });
}

Packer decimal_packer(const ArrayPointer& array) {
  const std::int32_t scale = static_cast<const arrow::DecimalType&>(*array->type()).scale();
  const auto pack = [scale, divisor = decimal_divisor(scale)](const arrow::Decimal128Array& decimals, std::int64_t row,
                                                              PackedText& out) {
    const arrow::Decimal128 decimal(decimals.GetValue(row));
    const auto low = static_cast<std::int64_t>(decimal.low_bits());
    const bool fits_int = decimal == arrow::Decimal128(low);
    if (fits_int && scale == 0) {
      out.add_integer(low);
    } else if (fits_int && divisor != 0 && low > -least_long_decimal && low < least_long_decimal) {
      out.add_real(static_cast<double>(low) / divisor);
    } else {
      out.add_text(decimal.ToString(scale));
    }
  };
  return typed_packer<arrow::Decimal128Array>(array, pack);
}

Packer uuid_packer(const ArrayPointer& bytes) {
  return typed_packer<arrow::FixedSizeBinaryArray>(bytes, [](const auto& uuids, std::int64_t row, PackedText& out) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const char byte : uuids.GetView(row)) {
      if (text.size() == 8 || text.size() == 13 || text.size() == 18 || text.size() == 23) text += '-';
      text += digits[static_cast<unsigned char>(byte) / 16U];
      text += digits[static_cast<unsigned char>(byte) % 16U];
    }
    out.add_text(text);
  });
}

Packer list_packer(const ArrayPointer& array) {
  const Packer item = packer_of(static_cast<const arrow::ListArray&>(*array).values());
  return typed_packer<arrow::ListArray>(
      array, [item](const arrow::ListArray& lists, std::int64_t row, PackedText& out) {
        out.add_size(PackedKind::list, static_cast<std::size_t>(lists.value_length(row)));
        for (std::int64_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) item(at, out);
      });
}

// A map whose keys are not strings becomes a list of its entries.
Packer map_packer(const ArrayPointer& array) {
  const auto& maps = static_cast<const arrow::MapArray&>(*array);
  if (maps.keys()->type_id() != arrow::Type::STRING) return list_packer(array);
  const auto pack = [key = packer_of(maps.keys()), item = packer_of(maps.items())](const arrow::MapArray& all,
                                                                                   std::int64_t row, PackedText& out) {
    out.add_size(PackedKind::map, static_cast<std::size_t>(all.value_length(row)));
    for (std::int64_t at = all.value_offset(row); at < all.value_offset(row + 1); ++at) {
      key(at, out);
      item(at, out);
    }
  };
  return typed_packer<arrow::MapArray>(array, pack);
}

Packer struct_packer(const ArrayPointer& array) {
  std::vector<std::pair<std::string, Packer>> fields;
  fields.reserve(static_cast<std::size_t>(array->num_fields()));
  for (int i = 0; i < array->num_fields(); ++i)
    fields.emplace_back(array->type()->field(i)->name(),
                        packer_of(static_cast<const arrow::StructArray&>(*array).field(i)));
  return typed_packer<arrow::Array>(array,
                                    [fields](const arrow::Array& /*structs*/, std::int64_t row, PackedText& out) {
                                      out.add_size(PackedKind::map, fields.size());
                                      for (const auto& [name, pack] : fields) {
                                        out.add_text(name);
                                        pack(row, out);
                                      }
                                    });
}

Packer integer_packer(const ArrayPointer& array) {
  if (array->type_id() == arrow::Type::UINT64) {
    return typed_packer<arrow::UInt64Array>(array, [](const auto& numbers, std::int64_t row, PackedText& out) {
      if (numbers.Value(row) > INT64_MAX) {
        out.add_bits(PackedKind::big_unsigned, numbers.Value(row));
      } else {
        out.add_integer(static_cast<std::int64_t>(numbers.Value(row)));
      }
    });
  }
  return typed_packer<arrow::Int64Array>(
      cast_to(arrow::int64(), array),
      [](const auto& numbers, std::int64_t row, PackedText& out) { out.add_integer(numbers.Value(row)); });
}

Packer extension_packer(const ArrayPointer& array) {
  const auto& extension = static_cast<const arrow::ExtensionArray&>(*array);
  const bool is_uuid = extension.extension_type()->extension_name() == "arrow.uuid";
  return is_uuid ? uuid_packer(extension.storage()) : packer_of(extension.storage());
}

}  // namespace

double decimal_divisor(std::int32_t scale) noexcept {
  constexpr std::int32_t most_exact_scale = 22;
  if (scale < 0 || scale > most_exact_scale) return 0;
  double divisor = 1;
  for (std::int32_t i = 0; i < scale; ++i) divisor *= 10;
  return divisor;
}

// The types that are only other layouts of a value are cast to the usual one.
Packer packer_of(const ArrayPointer& array) {
  using Type = arrow::Type;
  const arrow::DataType& type = *array->type();
  if (arrow::is_integer(type.id()) || type.id() == Type::DURATION) return integer_packer(array);
  if (arrow::is_floating(type.id()))
    return typed_packer<arrow::DoubleArray>(
        cast_to(arrow::float64(), array),
        [](const auto& numbers, std::int64_t row, PackedText& out) { out.add_real(numbers.Value(row)); });
  switch (type.id()) {
    case Type::NA: return [](std::int64_t /*row*/, PackedText& out) { out.add(PackedKind::null); };
    case Type::BOOL:
      return typed_packer<arrow::BooleanArray>(array, [](const auto& flags, std::int64_t row, PackedText& out) {
        out.add(flags.Value(row) ? PackedKind::yes : PackedKind::no);
      });
    case Type::STRING:
      return typed_packer<arrow::StringArray>(
          array, [](const auto& texts, std::int64_t row, PackedText& out) { out.add_text(texts.GetView(row)); });
    case Type::BINARY:
      return typed_packer<arrow::BinaryArray>(array, [](const auto& blobs, std::int64_t row, PackedText& out) {
        out.add_text(arrow::util::base64_encode(blobs.GetView(row)));
      });
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY: return packer_of(cast_to(arrow::binary(), array));
    case Type::DATE32: return date_packer(array);
    case Type::DATE64: return date_packer(cast_to(arrow::date32(), array));
    case Type::TIMESTAMP: return timestamp_packer(array);
    case Type::TIME32: return time_packer<arrow::Time32Array>(array);
    case Type::TIME64: return time_packer<arrow::Time64Array>(array);
    case Type::DECIMAL128: return decimal_packer(array);
    case Type::LIST: return list_packer(array);
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST: return list_packer(cast_to(arrow::list(type.field(0)), array));
    case Type::MAP: return map_packer(array);
    case Type::STRUCT: return struct_packer(array);
    case Type::DICTIONARY:
      return packer_of(cast_to(static_cast<const arrow::DictionaryType&>(type).value_type(), array));
    case Type::EXTENSION: return extension_packer(array);
    default: return packer_of(cast_to(arrow::utf8(), array));
  }
}

}  // namespace cellflow::detail::parquet_helper
