#include "runtime/workflow/test_reader.hpp"

#include <string>
#include <utility>

#include "runtime/workflow/spec_reading.hpp"

namespace cellflow::detail {
namespace {

Map values_of(const Yaml::Pointer& yaml, const std::string& what) {
  Map values;
  for (const auto& [key, value] : entries_of(yaml, what)) values.set(key->text, value->to_value());
  return values;
}

MockSpec read_mock(const Yaml& key, const Yaml& value) {
  MockSpec mock{.node = {key.text, key.where}, .value = value.to_value()};
  if (value.entries.size() == 1 && value.entries[0].key->text == "$error")
    mock.error = text_of(*value.entries[0].value, "a mock's error");
  return mock;
}

std::vector<Map> expected_rows(const Yaml::Pointer& yaml) {
  if (yaml->kind == Yaml::Kind::null) return {};
  if (yaml->kind == Yaml::Kind::map) return {values_of(yaml, "expect")};
  if (yaml->kind != Yaml::Kind::list)
    yaml->where.fail("expect takes the outputs, a list of them for several rows, or null for a dropped record");
  std::vector<Map> rows;
  rows.reserve(yaml->items.size());
  for (const Yaml::Pointer& row : yaml->items) rows.push_back(values_of(row, "a row of expect"));
  return rows;
}

TestSpec read_test(const Yaml& yaml, std::size_t number) {
  const Section section(yaml, "a test", keys_of_part("test"));
  const std::string name =
      section["name"] ? text_of(*section["name"], "a test's name") : "test " + std::to_string(number);
  TestSpec test{.name = {name, yaml.where},
                .input = values_of(section["input"], "input"),
                .params = values_of(section["params"], "params")};
  test.memory = values_of(section["memory"], "memory");
  for (const auto& [key, value] : entries_of(section["mocks"], "mocks")) test.mocks.push_back(read_mock(*key, *value));
  if (const auto expect = section["expect"]) test.expected = expected_rows(expect);
  if (const auto error = section["error"]) test.error = text_of(*error, "a part of the error");
  for (const auto& [key, value] : entries_of(section["results"], "results"))
    test.results.emplace_back(Name{key->text, key->where}, expected_rows(value));
  if ((test.expected || !test.results.empty()) == test.error.has_value())
    yaml.where.fail(R"(a test needs either "expect" or "error")" +
                    std::string(test.error ? ", and with that no \"results\"" : ", or \"results\""));
  return test;
}

}  // namespace

std::vector<TestSpec> read_tests(const Yaml::Pointer& yaml) {
  std::vector<TestSpec> tests;
  for (const Yaml::Pointer& item : items_of(yaml, "tests")) tests.push_back(read_test(*item, tests.size() + 1));
  return tests;
}

}  // namespace cellflow::detail
