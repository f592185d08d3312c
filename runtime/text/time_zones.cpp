#include "runtime/text/time_zones.hpp"

#include <cctz/time_zone.h>
#include <re2/re2.h>

#include <cellflow/error.hpp>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>

#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {
namespace {

cctz::time_zone load_zone(const std::string& name) {
  static const RE2 offset(R"(([-+]?)([01]?\d|2[0-3]):([0-5]\d))");
  // cctz would open any path that it is given, and "localtime" would make results depend on the machine.
  static const RE2 zone_name(R"([A-Z][-+\w]{0,31}(/[-+\w]{1,32}){0,2})");
  std::string sign;
  int hours = 0;
  int minutes = 0;
  if (RE2::FullMatch(name, offset, &sign, &hours, &minutes))
    return cctz::fixed_time_zone(std::chrono::minutes((hours * 60) + minutes) * (sign == "-" ? -1 : 1));
  cctz::time_zone zone;
  if (RE2::FullMatch(name, zone_name) && cctz::load_time_zone(name, &zone)) return zone;
  throw Error("unknown time zone " + shown(name) + "; write a name such as Europe/Paris, or an offset such as +05:30");
}

// cctz takes a lock to find a zone, so each thread remembers those that it has used.
const cctz::time_zone& zone_named(std::string_view name) {
  static thread_local std::map<std::string, cctz::time_zone, std::less<>> known;
  const auto found = known.find(name);
  if (found != known.end()) return found->second;
  return known.emplace(name, load_zone(std::string(name))).first->second;
}

// cctz spells the microseconds %E6f.
std::string cctz_pattern(std::string_view pattern) {
  std::string result;
  bool follows_percent = false;
  for (const char character : pattern) {
    if (follows_percent && character == 'f') result += "E6";
    result += character;
    follows_percent = character == '%' && !follows_percent;
  }
  return result;
}

}  // namespace

std::int64_t zone_offset(std::string_view zone, Timestamp time) {
  return zone_named(zone).lookup(std::chrono::sys_seconds(std::chrono::seconds(time.seconds))).offset;
}

std::string formatted_time(std::string_view pattern, Timestamp time, std::string_view zone) {
  using std::chrono::microseconds;
  const microseconds since_1970 = std::chrono::seconds(time.seconds) + microseconds(time.nanoseconds / 1000);
  return cctz::format(cctz_pattern(pattern), std::chrono::sys_time<microseconds>(since_1970), zone_named(zone));
}

}  // namespace cellflow::detail
