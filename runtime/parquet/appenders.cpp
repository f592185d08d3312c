#include "runtime/parquet/appenders.hpp"

#include <arrow/builder.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>
#include <arrow/util/value_parsing.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/packers.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

using TypePointer = std::shared_ptr<arrow::DataType>;

void require(bool fits) {
  if (!fits) throw std::runtime_error("a value does not fit the type of its column");
}

// Makes an Appender that gives `append` the builder as a Typed, with room for a value, and each one that is not null.
template <class Typed, class Append>
Appender typed_appender(arrow::ArrayBuilder& builder, const Append& append) {
  return [&typed = static_cast<Typed&>(builder), append](std::span<PackedReader> readers) {
    check(typed.Reserve(std::ssize(readers)));
    for (PackedReader& reader : readers) {
      const Packed value = reader.next();
      if (value.kind == PackedKind::null) {
        check(typed.AppendNull());
      } else {
        append(typed, value, reader);
      }
    }
  };
}

template <class Type>
Appender number_appender(arrow::ArrayBuilder& builder) {
  return typed_appender<arrow::NumericBuilder<Type>>(
      builder, [](auto& numbers, const Packed& value, PackedReader& /*reader*/) {
        using Number = typename Type::c_type;
        require(value.kind >= PackedKind::integer && value.kind <= PackedKind::real);
        numbers.UnsafeAppend(value.kind == PackedKind::real ? static_cast<Number>(value.real())
                                                            : static_cast<Number>(value.integer()));
      });
}

// A copied date or time comes as text, or as the file's own number. A timestamp that was computed comes as one.
template <class Type>
Appender time_appender(arrow::ArrayBuilder& builder) {
  const auto type = std::static_pointer_cast<Type>(builder.type());
  const bool has_nanoseconds = type->Equals(arrow::timestamp(arrow::TimeUnit::NANO, "UTC"));
  return typed_appender<arrow::NumericBuilder<Type>>(builder, [type, has_nanoseconds](auto& times, const Packed& value,
                                                                                      PackedReader& /*reader*/) {
    const bool widens = value.kind == PackedKind::timestamp && has_nanoseconds;
    auto ticks = static_cast<typename Type::c_type>(widens ? (value.integer() * 1000) + value.size : value.integer());
    if (value.kind == PackedKind::text)
      require(arrow::internal::ParseValue(*type, value.text.data(), value.text.size(), &ticks));
    times.UnsafeAppend(ticks);
  });
}

arrow::Decimal128 decimal_of_text(std::string_view text, std::int32_t scale) {
  arrow::Decimal128 decimal;
  std::int32_t written_scale = 0;
  check(arrow::Decimal128::FromString(text, &decimal, nullptr, &written_scale));
  return checked(decimal.Rescale(written_scale, scale));
}

Appender decimal_appender(arrow::ArrayBuilder& builder) {
  const std::int32_t scale = static_cast<const arrow::DecimalType&>(*builder.type()).scale();
  return typed_appender<arrow::Decimal128Builder>(
      builder,
      [scale, divisor = decimal_divisor(scale)](auto& decimals, const Packed& value, PackedReader& /*reader*/) {
        if (value.kind == PackedKind::integer) {
          decimals.UnsafeAppend(arrow::Decimal128(value.integer()));
        } else if (value.kind == PackedKind::real) {
          decimals.UnsafeAppend(arrow::Decimal128(std::llround(value.real() * divisor)));
        } else {
          decimals.UnsafeAppend(decimal_of_text(value.text, scale));
        }
      });
}

Appender list_appender(arrow::ArrayBuilder& builder) {
  const Appender item = appender_to(*static_cast<arrow::ListBuilder&>(builder).value_builder());
  return typed_appender<arrow::ListBuilder>(builder, [item](auto& lists, const Packed& value, PackedReader& reader) {
    require(value.kind == PackedKind::list);
    check(lists.Append());
    for (std::uint32_t i = 0; i < value.size; ++i) append_one(item, reader);
  });
}

// A map comes as one, or as a list of maps that each have its key and then its value.
Appender map_appender(arrow::ArrayBuilder& builder) {
  const auto& parts = static_cast<arrow::MapBuilder&>(builder);
  const auto append = [key = appender_to(*parts.key_builder()), item = appender_to(*parts.item_builder())](
                          auto& maps, const Packed& value, PackedReader& reader) {
    const bool is_list = value.kind == PackedKind::list;
    require(is_list || value.kind == PackedKind::map);
    check(maps.Append());
    for (std::uint32_t i = 0; i < value.size; ++i) {
      if (is_list) require(reader.next().size == 2);
      for (const Appender* part : {&key, &item}) {
        if (is_list) reader.next();
        append_one(*part, reader);
      }
    }
  };
  return typed_appender<arrow::MapBuilder>(builder, append);
}

Appender struct_appender(arrow::ArrayBuilder& builder) {
  std::vector<std::string> names;
  std::vector<Appender> fields;
  const TypePointer type = builder.type();
  for (int i = 0; i < builder.num_children(); ++i) {
    names.push_back(type->field(i)->name());
    fields.push_back(appender_to(*builder.child(i)));
  }
  return typed_appender<arrow::StructBuilder>(
      builder, [names, fields](auto& structs, const Packed& value, PackedReader& reader) {
        require(value.kind == PackedKind::map);
        check(structs.Append());
        for (std::uint32_t i = 0; i < value.size; ++i) {
          const std::string_view name = reader.next().text;
          const bool is_in_place = i < names.size() && names[i] == name;
          const std::size_t field =
              is_in_place ? i : static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
          append_one(fields.at(field), reader);
        }
        for (int i = 0; value.size != fields.size() && i < structs.num_children(); ++i) {
          if (structs.child(i)->length() < structs.length()) check(structs.child(i)->AppendNull());
        }
      });
}

Appender text_appender(arrow::ArrayBuilder& builder) {
  return typed_appender<arrow::StringBuilder>(builder, [](auto& texts, const Packed& value, PackedReader& /*reader*/) {
    require(value.kind == PackedKind::text);
    if (texts.value_data_length() + std::ssize(value.text) >= texts.value_data_capacity())
      check(texts.ReserveData(std::ssize(value.text) + 1));
    texts.UnsafeAppend(value.text);
  });
}

}  // namespace

TypePointer type_of_copy(const TypePointer& type) {
  using Type = arrow::Type;
  if (arrow::is_integer(type->id())) return type;
  switch (type->id()) {
    case Type::NA:
    case Type::BOOL:
    case Type::FLOAT:
    case Type::DOUBLE:
    case Type::TIMESTAMP:
    case Type::TIME32:
    case Type::TIME64:
    case Type::DECIMAL128: return type;
    case Type::HALF_FLOAT: return arrow::float32();
    case Type::DURATION: return arrow::int64();
    case Type::DATE32:
    case Type::DATE64: return arrow::date32();
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY: return arrow::binary();
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST: return arrow::list(type_of_copy(type->field(0)->type()));
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return arrow::map(type_of_copy(map.key_type()), type_of_copy(map.item_type()));
    }
    case Type::STRUCT: {
      arrow::FieldVector fields;
      for (const std::shared_ptr<arrow::Field>& field : type->fields())
        fields.push_back(arrow::field(field->name(), type_of_copy(field->type())));
      return arrow::struct_(fields);
    }
    case Type::DICTIONARY: return type_of_copy(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Type::EXTENSION: {
      const auto& extension = static_cast<const arrow::ExtensionType&>(*type);
      return extension.extension_name() == "arrow.uuid" ? arrow::utf8() : type_of_copy(extension.storage_type());
    }
    default: return arrow::utf8();
  }
}

Appender appender_to(arrow::ArrayBuilder& builder) {
  using Type = arrow::Type;
  switch (builder.type()->id()) {
    case Type::NA:
      return typed_appender<arrow::NullBuilder>(
          builder, [](auto& /*nulls*/, const Packed& /*value*/, PackedReader& /*reader*/) { require(false); });
    case Type::BOOL:
      return typed_appender<arrow::BooleanBuilder>(builder,
                                                   [](auto& flags, const Packed& value, PackedReader& /*reader*/) {
                                                     flags.UnsafeAppend(value.kind == PackedKind::yes);
                                                   });
    case Type::INT8: return number_appender<arrow::Int8Type>(builder);
    case Type::INT16: return number_appender<arrow::Int16Type>(builder);
    case Type::INT32: return number_appender<arrow::Int32Type>(builder);
    case Type::INT64: return number_appender<arrow::Int64Type>(builder);
    case Type::UINT8: return number_appender<arrow::UInt8Type>(builder);
    case Type::UINT16: return number_appender<arrow::UInt16Type>(builder);
    case Type::UINT32: return number_appender<arrow::UInt32Type>(builder);
    case Type::UINT64: return number_appender<arrow::UInt64Type>(builder);
    case Type::FLOAT: return number_appender<arrow::FloatType>(builder);
    case Type::DOUBLE: return number_appender<arrow::DoubleType>(builder);
    case Type::DATE32: return time_appender<arrow::Date32Type>(builder);
    case Type::TIME32: return time_appender<arrow::Time32Type>(builder);
    case Type::TIME64: return time_appender<arrow::Time64Type>(builder);
    case Type::TIMESTAMP: return time_appender<arrow::TimestampType>(builder);
    case Type::DECIMAL128: return decimal_appender(builder);
    case Type::BINARY:
      return typed_appender<arrow::BinaryBuilder>(
          builder, [](auto& blobs, const Packed& value, PackedReader& /*reader*/) {
            check(blobs.Append(checked(arrow::Result<std::string>(arrow::util::base64_decode(value.text)))));
          });
    case Type::LIST: return list_appender(builder);
    case Type::MAP: return map_appender(builder);
    case Type::STRUCT: return struct_appender(builder);
    default: return text_appender(builder);
  }
}

}  // namespace cellflow::detail::parquet_helper
