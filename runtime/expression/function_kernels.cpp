// The Kernels of CEL's functions. The common ones have a quick form, which works on Datums and handles the usual
// arguments. Any other call goes to the Builtin itself, with copies of the arguments as Values.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>

#include "runtime/expression/kernel.hpp"
#include "runtime/expression/quick_forms.hpp"
#include "runtime/text/characters.hpp"
#include "state/encoding/byte_words.hpp"

namespace cellflow::detail::cel {
namespace {

bool are_texts(Datums arguments) noexcept {
  return std::ranges::all_of(arguments, [](const Datum& argument) { return argument.kind == DatumKind::text; });
}

// In such a text, characters and bytes have the same positions.
bool is_ascii_text(const Datum& datum) noexcept {
  if (datum.kind != DatumKind::text) return false;
  return !any_byte(datum.text(), [](ByteWord word) { return word & high_bits; });
}

Datum quick_contains(Datums args, TileMemory& /*memory*/) noexcept {
  return are_texts(args) ? Datum::of_bool(args[0].text().find(args[1].text()) != std::string_view::npos)
                         : Datum::unknown();
}

Datum quick_starts_with(Datums args, TileMemory& /*memory*/) noexcept {
  return are_texts(args) ? Datum::of_bool(args[0].text().starts_with(args[1].text())) : Datum::unknown();
}

Datum quick_ends_with(Datums args, TileMemory& /*memory*/) noexcept {
  return are_texts(args) ? Datum::of_bool(args[0].text().ends_with(args[1].text())) : Datum::unknown();
}

Datum quick_index_of(Datums args, TileMemory& /*memory*/) noexcept {
  if (args.size() != 2 || !are_texts(args)) return Datum::unknown();
  const std::size_t at = args[0].text().find(args[1].text());
  if (at == std::string_view::npos) return Datum::of_int(-1);
  return Datum::of_int(static_cast<std::int64_t>(count_characters(args[0].text().substr(0, at))));
}

Datum quick_substring(Datums args, TileMemory& /*memory*/) noexcept {
  const Datum end = args.size() > 2 ? args[2] : Datum::of_int(args[0].size);
  if (args[1].kind != DatumKind::integer || end.kind != DatumKind::integer) return Datum::unknown();
  if (args[0].kind != DatumKind::text || args[1].bits > end.bits || end.bits > args[0].size) return Datum::unknown();
  // The byte after the end is checked too, since it could continue the last character.
  if (!is_ascii_text(Datum::of_text(args[0].text().substr(0, end.bits + 1)))) return Datum::unknown();
  return Datum::of_text(args[0].text().substr(args[1].bits, end.bits - args[1].bits));
}

// `From` is the first letter of the case that is changed.
template <char From>
Datum quick_change_case(Datums args, TileMemory& memory) {
  if (!are_texts(args)) return Datum::unknown();
  const std::string_view text = args[0].text();
  char* const changed = memory.bytes(text.size());
  const auto change = [](ByteWord word) {
    const ByteWord letters = bytes_below(word, From + 26) & ~bytes_below(word, From);
    return word ^ (letters >> 2U);  // This moves a letter's high bit to the bit in which the two cases differ.
  };
  if (text.size() < sizeof(ByteWord)) {
    for (std::size_t i = 0; i < text.size(); ++i)
      changed[i] = static_cast<char>(change(static_cast<unsigned char>(text[i])));
  } else {
    const std::size_t last = text.size() - sizeof(ByteWord);
    for (std::size_t at = 0; at < last; at += sizeof(ByteWord))
      put_word(changed + at, change(word_at(text.data() + at)));
    put_word(changed + last, change(word_at(text.data() + last)));
  }
  return Datum::of_text({changed, text.size()});
}

template <char From>
Datum quick_change_ascii_case(Datums args, TileMemory& memory) {
  return is_ascii_text(args[0]) ? quick_change_case<From>(args, memory) : Datum::unknown();
}

Datum quick_trim(Datums args, TileMemory& /*memory*/) noexcept {
  if (!are_texts(args)) return Datum::unknown();
  std::string_view text = args[0].text();
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  const auto is_printable = [](char c) { return c > ' ' && c <= '~'; };
  return text.empty() || (is_printable(text.front()) && is_printable(text.back())) ? Datum::of_text(text)
                                                                                   : Datum::unknown();
}

std::size_t count_occurrences(std::string_view text, std::string_view part) noexcept {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

Datum quick_replace(Datums args, TileMemory& memory) {
  if (args.size() != 3 || !are_texts(args) || args[1].size == 0) return Datum::unknown();
  std::string_view rest = args[0].text();
  const std::string_view old = args[1].text();
  const std::size_t count = count_occurrences(rest, old);
  if (count == 0) return args[0];
  const std::size_t size = rest.size() - (count * old.size()) + (count * args[2].size);
  char* const start = memory.bytes(size);
  char* end = start;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t at = rest.find(old);
    end = put_text_at(end, rest.substr(0, at));
    end = put_text_at(end, args[2].text());
    rest.remove_prefix(at + old.size());
  }
  put_text_at(end, rest);
  return Datum::of_text({start, size});
}

Datum quick_split(Datums args, TileMemory& memory) {
  if (args.size() != 2 || !are_texts(args) || args[1].size == 0) return Datum::unknown();
  std::string_view rest = args[0].text();
  const std::string_view separator = args[1].text();
  const std::span<Datum> parts = memory.datums(count_occurrences(rest, separator) + 1);
  for (Datum& part : parts.first(parts.size() - 1)) {
    part = Datum::of_text(rest.substr(0, rest.find(separator)));
    rest.remove_prefix(part.size + separator.size());
  }
  parts.back() = Datum::of_text(rest);
  return Datum::pointing_at(DatumKind::list, parts.data(), parts.size());
}

Datum quick_join(Datums args, TileMemory& memory) {
  if (args[0].kind != DatumKind::list || !are_texts(args[0].items()) || !are_texts(args.subspan(1)))
    return Datum::unknown();
  const std::string_view separator = args.size() > 1 ? args[1].text() : "";
  std::size_t most = 0;
  for (const Datum& item : args[0].items()) most += item.size + separator.size();
  char* const start = memory.bytes(most);
  char* end = start;
  for (const Datum& item : args[0].items()) {
    if (&item != args[0].items().data()) end = put_text_at(end, separator);
    end = put_text_at(end, item.text());
  }
  return Datum::of_text({start, end});
}

Datum quick_size(Datums args, TileMemory& /*memory*/) noexcept {
  if (args[0].kind == DatumKind::list || args[0].kind == DatumKind::map) return Datum::of_int(args[0].size);
  return are_texts(args) ? Datum::of_int(static_cast<std::int64_t>(count_characters(args[0].text())))
                         : Datum::unknown();
}

// The sum stays an int until the first double, as it does with the + operator.
Datum quick_sum(Datums args, TileMemory& /*memory*/) noexcept {
  if (args[0].kind != DatumKind::list) return Datum::unknown();
  Datum total = Datum::of_int(0);
  for (const Datum& item : args[0].items()) {
    if (!is_numeric(item)) return Datum::unknown();
    if (total.kind == DatumKind::real || item.kind == DatumKind::real) {
      total = Datum::of_real(real_of(total) + real_of(item));
      continue;
    }
    std::int64_t sum = 0;
    if (__builtin_add_overflow(total.integer(), item.integer(), &sum)) return Datum::unknown();
    total = Datum::of_int(sum);
  }
  return total;
}

// Of equal numbers, the first is returned.
template <bool Greatest>
Datum quick_extreme(Datums args, TileMemory& /*memory*/) noexcept {
  const Datums items = args.size() == 1 && args[0].kind == DatumKind::list ? args[0].items() : args;
  const auto is_ordered = [](const Datum& item) { return is_numeric(item) && !std::isnan(real_of(item)); };
  if (items.empty() || !std::ranges::all_of(items, is_ordered)) return Datum::unknown();
  const auto is_less = [](const Datum& left, const Datum& right) {
    const bool are_ints = left.kind == DatumKind::integer && right.kind == DatumKind::integer;
    return are_ints ? left.integer() < right.integer() : real_of(left) < real_of(right);
  };
  return Greatest ? *std::ranges::max_element(items, is_less) : *std::ranges::min_element(items, is_less);
}

template <class Number>
Datum quick_parse(const Datum& text) noexcept {
  if (text.kind != DatumKind::text) return Datum::unknown();
  Number number = 0;
  const char* const text_end = text.address<char>() + text.size;
  const auto [end, error] = std::from_chars(text.address<char>(), text_end, number);
  return error == std::errc() && end == text_end ? datum_of(number) : Datum::unknown();
}

Datum quick_int(Datums args, TileMemory& /*memory*/) noexcept {
  if (args[0].kind == DatumKind::integer) return args[0];
  if (args[0].kind != DatumKind::real) return quick_parse<std::int64_t>(args[0]);
  return std::abs(args[0].real()) < 0x1p63 ? Datum::of_int(static_cast<std::int64_t>(args[0].real()))
                                           : Datum::unknown();
}

Datum quick_double(Datums args, TileMemory& /*memory*/) noexcept {
  return is_numeric(args[0]) ? Datum::of_real(real_of(args[0])) : quick_parse<double>(args[0]);
}

Datum quick_string(Datums args, TileMemory& memory) {
  if (args[0].kind != DatumKind::integer) return are_texts(args) ? args[0] : Datum::unknown();
  constexpr std::size_t longest_int = 20;
  char* const start = memory.bytes(longest_int);
  return Datum::of_text({start, std::to_chars(start, start + longest_int, args[0].integer()).ptr});
}

Datum quick_abs(Datums args, TileMemory& /*memory*/) noexcept {
  if (args[0].kind == DatumKind::real) return Datum::of_real(std::abs(args[0].real()));
  const bool has_opposite = args[0].kind == DatumKind::integer && args[0].integer() != INT64_MIN;
  return has_opposite ? Datum::of_int(std::abs(args[0].integer())) : Datum::unknown();
}

template <double (*Round)(double)>
Datum quick_round(Datums args, TileMemory& /*memory*/) noexcept {
  if (args[0].kind == DatumKind::real) return Datum::of_real(Round(args[0].real()));
  return args[0].kind == DatumKind::integer ? args[0] : Datum::unknown();
}

Datum quick_sqrt(Datums args, TileMemory& /*memory*/) noexcept {
  return is_numeric(args[0]) ? Datum::of_real(std::sqrt(real_of(args[0]))) : Datum::unknown();
}

QuickFunction quick_form_of(std::string_view name) noexcept {
  constexpr std::array quick_forms = std::to_array<QuickForm>({
      {"contains", quick_contains},
      {"startsWith", quick_starts_with},
      {"endsWith", quick_ends_with},
      {"indexOf", quick_index_of},
      {"substring", quick_substring},
      {"lowerAscii", quick_change_case<'A'>},
      {"upperAscii", quick_change_case<'a'>},
      {"lower", quick_change_ascii_case<'A'>},
      {"upper", quick_change_ascii_case<'a'>},
      {"trim", quick_trim},
      {"replace", quick_replace},
      {"split", quick_split},
      {"join", quick_join},
      {"size", quick_size},
      {"sum", quick_sum},
      {"min", quick_extreme<false>},
      {"max", quick_extreme<true>},
      {"math.least", quick_extreme<false>},
      {"math.greatest", quick_extreme<true>},
      {"int", quick_int},
      {"double", quick_double},
      {"string", quick_string},
      {"@key", quick_string},
      {"math.abs", quick_abs},
      {"math.floor", quick_round<::floor>},
      {"math.ceil", quick_round<::ceil>},
      {"math.round", quick_round<::round>},
      {"math.trunc", quick_round<::trunc>},
      {"math.sqrt", quick_sqrt},
  });
  for (const auto group : {std::span<const QuickForm>(quick_forms), quick_optional_forms(), quick_time_forms()}) {
    const auto found = std::ranges::find(group, name, &QuickForm::name);
    if (found != group.end()) return found->call;
  }
  return nullptr;
}

class CallKernel final : public Kernel {
 public:
  CallKernel(const Builtin& function, Kernels arguments) noexcept
      : function_(function), quick_(quick_form_of(function.name)), arguments_(std::move(arguments)) {}

  Column evaluate(TileScope& scope, Rows rows, Datum* room) const override {
    // An array is destroyed from its end, as Scratch requires.
    std::array<std::optional<TileMemory::Scratch>, Builtin::argument_limit> rooms;
    std::array<Column, Builtin::argument_limit> columns;
    const std::size_t count = arguments_.size();
    for (std::size_t i = 0; i < count; ++i)
      columns[i] = arguments_[i]->evaluate(scope, rows, rooms[i].emplace(scope.memory).rows());
    std::array<Datum, Builtin::argument_limit> values;
    std::size_t bytes_read = 0;
    for (const TileRow row : rows) {
      for (std::size_t i = 0; i < count; ++i) values[i] = columns[i][row];
      const Datums arguments = std::span(values).first(count);
      const Datum result = quick_ != nullptr ? quick_(arguments, scope.memory) : Datum::unknown();
      room[row] = result.is_mark() ? call_builtin(arguments, scope.memory) : result;
      bytes_read += values[0].size;
    }
    scope.memory.spend(bytes_read / 2);
    return Column(room);
  }

 private:
  [[gnu::noinline]] Datum call_builtin(Datums arguments, TileMemory& memory) const {
    if (std::ranges::any_of(arguments, &Datum::is_mark)) return Datum::unknown();
    std::array<Value, Builtin::argument_limit> values;
    std::array<const Value*, Builtin::argument_limit> addresses{};
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      values[i] = value_of(arguments[i], memory);
      addresses[i] = &values[i];
      // The function may go through a list that the tile only refers to.
      if (const std::optional<ListItems> items = ListItems::of(arguments[i])) memory.spend(items->size());
    }
    return by_values(memory,
                     [&] { return function_.call({function_.name, std::span(addresses).first(arguments.size())}); });
  }

  const Builtin& function_;
  const QuickFunction quick_;
  const Kernels arguments_;
};

}  // namespace

KernelPointer call_kernel(const Builtin& function, Kernels arguments) {
  return std::make_shared<CallKernel>(function, std::move(arguments));
}

KernelPointer match_kernel(KernelPointer text, Pattern pattern) {
  return kernel_of([text = std::move(text), pattern = std::move(pattern)](TileScope& scope, Rows rows, Datum* out) {
    const Column texts = text->evaluate(scope, rows, out);
    for (const TileRow row : rows) {
      const Datum subject = texts[row];
      scope.memory.spend(subject.size);
      out[row] = subject.kind == DatumKind::text ? Datum::of_bool(pattern.matches(subject.text())) : Datum::unknown();
    }
  });
}

}  // namespace cellflow::detail::cel
