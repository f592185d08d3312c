#include "runtime/text/date_format.hpp"

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cstddef>
#include <map>
#include <utility>

namespace cellflow::detail {
namespace {

// Returns the plain directives that `letter` stands for, or "" if it is unknown.
std::string expansion_of(char letter) {
  constexpr std::array<std::pair<char, const char*>, 17> others{{
      {'b', "m"},
      {'B', "m"},
      {'h', "m"},
      {'e', "d"},
      {'k', "H"},
      {'l', "I"},
      {'A', "a"},
      {'u', "a"},
      {'w', "a"},
      {'D', "mdy"},
      {'x', "mdy"},
      {'F', "Ymd"},
      {'T', "HMS"},
      {'X', "HMS"},
      {'R', "HM"},
      {'r', "IMSp"},
      {'c', "amdHMSY"},
  }};
  for (const auto& [other, plain] : others) {
    if (other == letter) return plain;
  }
  return std::string_view("YyCmdjUWaHIpMSfz").find(letter) != std::string_view::npos ? std::string(1, letter) : "";
}

// Returns the fields that a plain directive sets.
std::vector<const char*> fields_of(char letter) {
  switch (letter) {
    case 'Y': return {"year", "century"};
    case 'y': return {"year"};
    case 'C': return {"century"};
    case 'm': return {"month"};
    case 'd': return {"day"};
    case 'j':
    case 'U':
    case 'W': return {"month", "day"};
    case 'a': return {"weekday"};
    case 'H':
    case 'I': return {"hour"};
    case 'p': return {"AM or PM"};
    case 'M': return {"minute"};
    case 'S': return {"second"};
    case 'f': return {"fraction of a second"};
    default: return {"time zone"};
  }
}

class FormatCheck {
 public:
  void add(const DateDirective& directive) {
    const std::string text(directive.text);
    if (directive.letter == 's') throw Error("a format cannot have " + text + " beside anything else");
    if (std::string_view("VGgZ").find(directive.letter) != std::string_view::npos)
      throw Error("a format cannot have " + text + ", which would be ignored");
    const std::string plain = expansion_of(directive.letter);
    if (plain.empty()) throw Error("the format has " + text + ", which is unknown; a percent sign is written %%");
    for (const char letter : plain) {
      for (const char* field : fields_of(letter)) add_field(field, text);
    }
    letters_ += plain;
  }

  void check_complete() const {
    if (!has("year")) throw Error("the format has no year; that is %Y, or %y for two digits");
    need("minute", "hour", has("month") ? "%H" : "%H, and the month is %m");
    need("day", "month", "%m");
    need("weekday", "day", "%d");
    need("hour", "day", "%d");
    need("second", "minute", "%M");
    need("fraction of a second", "second", "%S");
    if (uses('p') && !uses('I'))
      throw Error("the format has %p, which would be ignored without %I; %H is the hour of a 24-hour clock");
    if (uses('I') && !uses('p'))
      throw Error("the format has the hour of a 12-hour clock but no %p for AM or PM; that of a 24-hour clock is %H");
    if ((uses('U') || uses('W')) && !has("weekday"))
      throw Error("the format has a week, which would be ignored without a weekday such as %u");
  }

 private:
  bool has(const char* field) const { return directive_of_.contains(field); }
  bool uses(char letter) const noexcept { return letters_.find(letter) != std::string::npos; }

  void add_field(const std::string& field, const std::string& directive) {
    const auto [earlier, is_new] = directive_of_.emplace(field, directive);
    if (is_new) return;
    const bool may_be_a_slip = field == "month" || field == "minute";
    throw Error("the format has the " + field + " twice, as " + earlier->second + " and as " + directive +
                (may_be_a_slip ? "; %m is the month, and %M the minute" : ""));
  }

  void need(const char* field, const char* needed, const char* spelling) const {
    if (!has(field) || has(needed)) return;
    throw Error(std::string("the format has the ") + field + ", as " + directive_of_.at(field) + ", but no " + needed +
                "; that is " + spelling);
  }

  std::map<std::string, std::string> directive_of_;  // for each field that is set
  std::string letters_;
};

}  // namespace

std::vector<DateDirective> directives_of(std::string_view format) {
  std::vector<DateDirective> directives;
  std::size_t start = format.find('%');
  while (start != std::string_view::npos) {
    // strptime() passes over flags, a width and a modifier.
    const std::size_t last = std::min(format.size(), format.find_first_not_of("_^#-0123456789EO", start + 1));
    const char letter = last < format.size() ? format[last] : '\0';
    if (letter != '%' && letter != 'n' && letter != 't')
      directives.push_back({.text = format.substr(start, last + 1 - start), .letter = letter});
    start = format.find('%', last + 1);
  }
  return directives;
}

void check_date_format(const std::string& format) {
  if (format.empty() || format == "%s") return;
  FormatCheck check;
  for (const DateDirective& directive : directives_of(format)) check.add(directive);
  check.check_complete();
}

}  // namespace cellflow::detail
