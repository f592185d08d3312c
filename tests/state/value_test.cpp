#include <cmath>
#include <limits>
#include <map>

#include "support/fixture.hpp"

namespace cellflow {
namespace {

struct Point {
  double x = 0;
  double y = 0;
};

struct Opaque {
  int number = 0;
};

}  // namespace

template <>
struct Codec<Point> {
  static Value encode(const Point& point) { return Map{{"x", point.x}, {"y", point.y}}; }
  static Point decode(const Value& value) { return {value.at("x").as<double>(), value.at("y").as<double>()}; }
};

namespace {

TEST(Value, KeepsEachKind) {
  static_assert(sizeof(Value) == 16);
  EXPECT_EQ(Value().kind(), Value::Kind::null);
  EXPECT_EQ(Value(true).kind(), Value::Kind::boolean);
  EXPECT_EQ(Value("text").kind(), Value::Kind::string);
  EXPECT_EQ(Value(List{1, 2.0, "three", nullptr, Map{{"a", false}}}).to_json(), R"([1,2.0,"three",null,{"a":false}])");
  EXPECT_NE(Value(1), Value(1.0));
  EXPECT_NE(Value(UINT64_MAX), Value(-1));
}

TEST(Value, StringsOfEveryLengthReadBack) {
  std::string text;
  for (int i = 0; i < 40; text += static_cast<char>(i++ * 7)) {
    const Value value = text;
    EXPECT_EQ(value.as_string(), text);
    EXPECT_EQ(Value(value), Value(std::string_view(text)));
  }
}

TEST(Value, NumbersConvertOnlyWhenNothingIsLost) {
  EXPECT_EQ(Value(3).as<double>(), 3.0);
  EXPECT_EQ(Value(3.0).as<int>(), 3);
  EXPECT_EQ(Value(UINT64_MAX).as<std::uint64_t>(), UINT64_MAX);
  EXPECT_EQ(Value(INT64_MIN).as<Int>(), INT64_MIN);
  EXPECT_EQ(Value(0.5).as<float>(), 0.5F);
  EXPECT_EQ(Value().as<std::optional<int>>(), std::nullopt);

  EXPECT_EQ(thrown<TypeError>([] { Value(3.5).as<int>(); }), "expected int, got the double 3.5");
  EXPECT_THROW(Value(-1).as<unsigned>(), TypeError);
  EXPECT_THROW(Value(Int{1} << 40).as<int>(), TypeError);
  EXPECT_THROW(Value(UINT64_MAX).as<Int>(), TypeError);
  EXPECT_THROW(Value((Int{1} << 53) + 1).as<double>(), TypeError);
  EXPECT_THROW(Value(INT64_MAX).as<double>(), TypeError);
  EXPECT_THROW(Value(0x1p63).as<Int>(), TypeError);
  EXPECT_THROW(Value(std::nan("")).as<Int>(), TypeError);
  EXPECT_THROW(Value(0.1).as<float>(), TypeError);
  EXPECT_THROW(Value(1).as<bool>(), TypeError);
  EXPECT_THROW(Value(true).as<int>(), TypeError);
  EXPECT_THROW(Value("7").as<int>(), TypeError);
}

TEST(Value, MapsKeepInsertionOrderAtAnySize) {
  Map map;
  for (int i = 999; i >= 0; --i) map.set("key" + std::to_string(i), i);
  map.set("key999", "first");
  ASSERT_EQ(map.size(), 1000U);
  EXPECT_EQ(*map.begin(), Map::Entry("key999", "first"));
  for (int i = 0; i < 999; ++i) EXPECT_EQ(map.at("key" + std::to_string(i)), Value(i));
  EXPECT_EQ(map.find("key1000"), nullptr);
  EXPECT_THAT(thrown([&] { map.at("missing"); }), HasSubstr("\"missing\""));
  EXPECT_EQ(Value(Map{{"a", 1}, {"b", 2}}), Value(Map{{"b", 2}, {"a", 1}}));
}

TEST(Value, ObjectsAreSharedAndNotCopied) {
  const auto big = std::make_shared<const Ints>(counting(1000));
  const Value shared = Value::share(big);
  EXPECT_EQ(Value(shared).get_if<Ints>(), big.get());
  EXPECT_EQ(shared.get_if<std::vector<int>>(), nullptr);
  EXPECT_EQ(shared.as<std::vector<int>>().back(), 999);
  EXPECT_THROW(Value::share(std::shared_ptr<Ints>()), TypeError);
}

TEST(Value, CodecsCarryUserTypesThroughContainers) {
  using Shapes = std::map<std::string, std::vector<std::optional<Point>>>;
  const Value plain = Value::of(Shapes{{"line", {Point{1, 2}, std::nullopt}}}).plain();
  EXPECT_EQ(plain.kind(), Value::Kind::map);
  EXPECT_EQ(plain.to_json(), R"({"line":[{"x":1.0,"y":2.0},null]})");
  EXPECT_EQ(plain.as<Shapes>().at("line").at(0).value_or(Point()).y, 2);
  EXPECT_EQ((Value(List{1, "a"}).as<std::pair<int, std::string>>()), std::pair(1, std::string("a")));
  EXPECT_THROW((Value(List{1}).as<std::pair<int, int>>()), TypeError);
}

TEST(Value, AnObjectWithNoCodecIsHeldButNotEncoded) {
  const Value value = Value::of(Opaque{7});
  EXPECT_EQ(value.as<Opaque>().number, 7);
  EXPECT_EQ(value.to_json(), R"("<cellflow::Opaque>")");
  EXPECT_THAT(thrown<TypeError>([&] { value.plain(); }), HasSubstr("cellflow::Opaque has no Codec"));
  EXPECT_EQ(thrown<TypeError>([&] { value.as<Point>(); }), "expected cellflow::Point, got cellflow::Opaque");
}

TEST(Value, JsonIsValidForAnyContent) {
  EXPECT_EQ(Value(std::string("q\"\\\n\0\x01", 6)).to_json(), R"("q\"\\\n\u0000\u0001")");
  EXPECT_EQ(Value("é\xFF\xED\xA0\x80😀\xE2\x82").to_json(), "\"é����😀��\"");
  EXPECT_EQ(Value(List{std::nan(""), -std::numeric_limits<double>::infinity(), 1e300, 0.1}).to_json(),
            R"(["NaN","-Infinity",1e+300,0.1])");
  Value nested = 1;
  for (int i = 0; i < 300; ++i) nested = List{nested};
  EXPECT_THAT(nested.to_json(), HasSubstr("\"<nested too deeply>\""));
}

TEST(Context, ReadsAndWritesPaths) {
  EXPECT_TRUE(Context("main").is_main());
  EXPECT_EQ(Context("[2].[1]"), (Context{2, 1}));
  EXPECT_EQ(Context{0}.to_string(), "[0]");
  EXPECT_LT(Context("[2].[0]"), Context("[10]"));
  for (const char* bad : {"", "[2", "[2].", "[2][1]", "[-1]", "[]", "[ 1]", "[99999999999999999999]"}) {
    EXPECT_THAT(thrown([&] { static_cast<void>(Context(bad)); }), HasSubstr("is not a context")) << bad;
  }
}

}  // namespace
}  // namespace cellflow
