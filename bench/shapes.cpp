#include "shapes.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <random>
#include <utility>

namespace bench {
namespace {

// The same id always gives the same record.
class Dice {
 public:
  explicit Dice(Int id) : engine_(static_cast<std::uint32_t>((id * 2'654'435'761) % 2'147'483'646) + 1) { engine_(); }

  Int below(Int limit) { return static_cast<Int>(engine_() / 16) % limit; }
  double hundredths(Int limit) { return static_cast<double>(below(limit)) / 100; }

  template <std::size_t Size>
  std::string one_of(const std::array<const char*, Size>& words) {
    return words.at(static_cast<std::size_t>(below(Size)));
  }

 private:
  std::minstd_rand engine_;
};

constexpr std::array towns{"Alder Creek", "Brimfield",  "Corvin",   "Dunmore Point", "East Harrow", "Fallon Ridge",
                           "Glenmoor",    "Hollis Bay", "Ironwood", "Juniper Flats", "Kestrel",     "Lake Verity"};
constexpr std::array regions{"Northland", "Coast", "Upper Valley", "Highlands", "Delta", "Southern Plains"};

std::string text_of(Int number) { return std::to_string(number); }
std::string text_of(bool flag) { return flag ? "true" : "false"; }

std::string text_of(double number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed).ptr};
}

std::string upper(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  return text;
}

std::string quoted(const std::string& text) { return '"' + text + '"'; }

std::string date(Dice& dice) {
  const auto two_digits = [](Int number) { return text_of(100 + number).substr(1); };
  const std::string year = text_of(1995 + dice.below(30));
  const std::string month = two_digits(1 + dice.below(12));
  return year + '-' + month + '-' + two_digits(1 + dice.below(28));
}

// The members are evaluated in the order in which they are written.
std::string object(std::initializer_list<std::pair<const char*, std::string>> members) {
  std::string text;
  for (const auto& [key, value] : members) text += (text.empty() ? '{' : ',') + quoted(key) + ':' + value;
  return text + '}';
}

Shape::Record narrow_record(Int id) {
  Dice dice(id);
  const Int quantity = 1 + dice.below(20);
  const double price = dice.hundredths(10'000);
  const double total = static_cast<double>(quantity) * price;
  const char* const small_size = total > 100 ? "medium" : "small";
  return {object({{"id", text_of(id)}, {"quantity", text_of(quantity)}, {"price", text_of(price)}}),
          {text_of(id), text_of(total), text_of(total > 500), total > 1000 ? "large" : small_size}};
}

// As a feed of earthquakes has them: 26 properties of which two are used, and a point.
Shape::Record nested_record(Int id) {
  Dice dice(id);
  const std::string code = text_of(30'000'000 + id);
  const double magnitude = dice.hundredths(700);
  const std::string town = dice.one_of(towns);
  const std::string region = dice.one_of(regions);
  const std::string place = text_of(1 + dice.below(120)) + "km NE of " + town + ", " + region;
  const auto seldom = [&](const std::string& value) { return dice.below(10) == 0 ? value : "null"; };
  const std::string properties =
      object({{"mag", text_of(magnitude)},
              {"place", quoted(place)},
              {"time", text_of(1'517'000'000'000 + (id * 977))},
              {"updated", text_of(1'517'000'900'000 + (id * 977))},
              {"tz", text_of(-60 * dice.below(12))},
              {"url", quoted("https://quakes.example.org/earthquakes/eventpage/ex" + code)},
              {"detail", quoted("https://quakes.example.org/earthquakes/feed/v1.0/detail/ex" + code + ".geojson")},
              {"felt", seldom("12")},
              {"cdi", seldom("3.4")},
              {"mmi", seldom("4.12")},
              {"alert", seldom(quoted("green"))},
              {"status", quoted(dice.below(3) == 0 ? "automatic" : "reviewed")},
              {"tsunami", "0"},
              {"sig", text_of(dice.below(600))},
              {"net", quoted("ex")},
              {"code", quoted(code)},
              {"ids", quoted(",ex" + code + ',')},
              {"sources", quoted(",ex,")},
              {"types", quoted(",geoserve,nearby-cities,origin,phase-data,")},
              {"nst", text_of(dice.below(60))},
              {"dmin", text_of(static_cast<double>(dice.below(90'000)) / 100'000)},
              {"rms", text_of(dice.hundredths(150))},
              {"gap", text_of(dice.below(300))},
              {"magType", quoted("ml")},
              {"type", quoted("earthquake")},
              {"title", quoted("M " + text_of(magnitude) + " - " + place)}});
  std::string point;
  for (const Int scale : {-10'000'000, 10'000'000, 100})
    point += (point.empty() ? '[' : ',') +
             text_of(static_cast<double>(dice.below(std::abs(scale) * 12)) / static_cast<double>(scale));
  const std::string geometry = object({{"type", quoted("Point")}, {"coordinates", point + ']'}});
  return {object({{"type", quoted("Feature")},
                  {"properties", properties},
                  {"geometry", geometry},
                  {"id", quoted("ex" + code)}}),
          {"ex" + code, text_of(magnitude >= 4.5), upper(place)}};
}

Shape::Record csv_record(Int id) {
  Dice dice(id);
  const std::string airport = upper(dice.one_of(towns)) + " REGIONAL ARPT";
  const std::string day = date(dice);
  const Int cost = dice.below(8) == 0 ? dice.below(90'000) : 0;
  const Int speed = 80 + dice.below(220);
  std::string line;
  for (const std::string& field :
       {airport, "B-7" + text_of(10 + dice.below(80)), dice.one_of(std::array{"None", "Minor", "Substantial"}), day,
        dice.one_of(std::array{"NORTHERN AIRWAYS", "BUSINESS", "COASTAL EXPRESS"}), dice.one_of(regions),
        dice.one_of(std::array{"Climb", "Approach", "Take-off run", "Landing Roll"}),
        dice.one_of(std::array{"Small", "Medium", "Large"}),
        dice.one_of(std::array{"Unknown bird - small", "Mourning dove", "Gull", "Turkey vulture"}),
        dice.one_of(std::array{"Day", "Night", "Dusk"}), text_of(Int{0}), text_of(cost), text_of(cost), text_of(speed)})
    line += (line.empty() ? "" : ",") + field;
  return {line, {airport, day, text_of(static_cast<double>(speed) * 1.852), text_of(cost > 10'000)}};
}

Shape::Record lists_record(Int id) {
  Dice dice(id);
  std::string lines;
  double total = 0;
  for (Int count = 1 + dice.below(8); count > 0; --count) {
    const Int quantity = 1 + dice.below(5);
    const double price = dice.hundredths(2000);
    total += static_cast<double>(quantity) * price;
    lines += (lines.empty() ? '[' : ',') + object({{"qty", text_of(quantity)}, {"price", text_of(price)}});
  }
  // Systems add in different orders, so a total that is nearly 100 could fall on either side.
  if (std::abs(total - 100) < 0.001) return lists_record(id + 100'000'000);
  return {object({{"id", quoted('A' + text_of(id))}, {"lines", lines + ']'}}),
          {'A' + text_of(id), text_of(total), total >= 100 ? "review" : "approve"}};
}

Shape::Record mixed_record(Int id) {
  Dice dice(id);
  const std::string town = dice.one_of(towns);
  const std::string region = dice.one_of(regions);
  const std::string domain = dice.one_of(std::array{"example.org", "mail.example.com", "example.net"});
  const std::string day = date(dice);
  const double amount = dice.hundredths(500'000);
  const bool has_discount = dice.below(3) == 0;
  const double discount = has_discount ? dice.hundredths(50) : 0;
  const std::string status = dice.one_of(std::array{"paid", "paid", "open", "void"});
  const std::string line = text_of(id) + ',' + quoted(town + ", " + region) + ",user" + text_of(id) + '@' + domain +
                           ',' + day + ',' + text_of(amount) + ',' + (has_discount ? text_of(discount) : "") + ',' +
                           status + ",\"Delivery to the rear door, weekdays only\"";
  if (status == "void" || day < "2000-01-01") return {line, {}};
  return {line, {text_of(id), upper(town), domain, day.substr(0, 7), text_of(amount * (1 - discount))}};
}

Shape narrow() {
  return {"narrow",
          "JSON lines of three numbers; a product, a test and a branch of three arms",
          2'500'000,
          false,
          "",
          narrow_record,
          R"(inputs: {id: int, quantity: int, price: double}
nodes:
  total: {expr: quantity * price}
  big: {expr: total > 500}
  size:
    branch:
      - {when: total > 1000, yield: "'large'"}
      - {when: total > 100, yield: "'medium'"}
      - {yield: "'small'"}
outputs: {id: id, total: total, big: big, size: size}
)",
          R"(SELECT id, quantity * price AS total, total > 500 AS big,
  CASE WHEN total > 1000 THEN 'large' WHEN total > 100 THEN 'medium' ELSE 'small' END AS size
FROM read_ndjson('narrow.jsonl', columns = {id: 'BIGINT', quantity: 'BIGINT', price: 'DOUBLE'}))",
          R"(pl.scan_ndjson("narrow.jsonl", schema={"id": pl.Int64, "quantity": pl.Int64, "price": pl.Float64})
  .select("id", total=pl.col("quantity") * pl.col("price"))
  .with_columns(big=pl.col("total") > 500,
    size=pl.when(pl.col("total") > 1000).then(pl.lit("large"))
      .when(pl.col("total") > 100).then(pl.lit("medium")).otherwise(pl.lit("small"))))"};
}

Shape nested() {
  return {"nested",
          "JSON lines of 700 bytes; an id, and a test and a string function on two nested keys",
          170'000,
          false,
          "",
          nested_record,
          R"(inputs: {id: string, properties: map}
nodes:
  strong: {expr: properties.mag >= 4.5}
  place: {expr: properties.place.upperAscii()}
outputs: {id: id, strong: strong, place: place}
)",
          R"(SELECT id, properties.mag >= 4.5 AS strong, upper(properties.place) AS place
FROM read_ndjson('nested.jsonl', columns = {id: 'VARCHAR', properties: 'STRUCT(mag DOUBLE, place VARCHAR)'}))",
          R"(pl.scan_ndjson("nested.jsonl",
    schema={"id": pl.String, "properties": pl.Struct({"mag": pl.Float64, "place": pl.String})})
  .select("id", strong=pl.col("properties").struct.field("mag") >= 4.5,
    place=pl.col("properties").struct.field("place").str.to_uppercase()))"};
}

Shape csv() {
  return {
      "csv",
      "CSV to CSV; of 14 columns, a string, a date, a product and a test",
      1'000'000,
      true,
      "airport,model,damage,day,operator,region,phase,size,species,light,other,repair,cost,speed",
      csv_record,
      R"(inputs: {airport: string, day: date, cost: int, speed: double}
nodes:
  kmh: {expr: speed * 1.852}
  costly: {expr: cost > 10000}
outputs: {airport: airport, day: day, kmh: kmh, costly: costly}
)",
      R"(SELECT airport, day, speed * 1.852 AS kmh, cost > 10000 AS costly
FROM read_csv('csv.csv', header = true, auto_detect = false, columns = {airport: 'VARCHAR', model: 'VARCHAR',
  damage: 'VARCHAR', day: 'DATE', operator: 'VARCHAR', region: 'VARCHAR', phase: 'VARCHAR', size: 'VARCHAR',
  species: 'VARCHAR', light: 'VARCHAR', other: 'BIGINT', repair: 'BIGINT', cost: 'BIGINT', speed: 'DOUBLE'}))",
      R"(pl.scan_csv("csv.csv", infer_schema=False, schema_overrides={"day": pl.Date, "cost": pl.Int64, "speed": pl.Float64})
  .select("airport", "day", kmh=pl.col("speed") * 1.852, costly=pl.col("cost") > 10000))"};
}

Shape lists() {
  return {"lists",
          "JSON orders of 1 to 8 lines; a map, a sum and a branch",
          900'000,
          false,
          "",
          lists_record,
          R"(inputs: {id: string, lines: list}
nodes:
  priced:
    map: {line: lines}
    yield: line.qty * line.price
  route:
    branch:
      - {when: priced.sum() >= 100, yield: "'review'"}
      - {yield: "'approve'"}
outputs: {id: id, total: priced.sum(), route: route}
)",
          R"(SELECT id, list_sum(list_transform(lines, lambda line: line.qty * line.price)) AS total,
  CASE WHEN total >= 100 THEN 'review' ELSE 'approve' END AS route
FROM read_ndjson('lists.jsonl', columns = {id: 'VARCHAR', lines: 'STRUCT(qty BIGINT, price DOUBLE)[]'}))",
          R"(pl.scan_ndjson("lists.jsonl",
    schema={"id": pl.String, "lines": pl.List(pl.Struct({"qty": pl.Int64, "price": pl.Float64}))})
  .select("id", total=pl.col("lines")
    .list.eval(pl.element().struct.field("qty") * pl.element().struct.field("price")).list.sum())
  .with_columns(route=pl.when(pl.col("total") >= 100).then(pl.lit("review")).otherwise(pl.lit("approve"))))"};
}

Shape mixed() {
  return {"mixed",
          "CSV with quotes and empty cells; a filter, a date, and four string functions",
          900'000,
          true,
          "id,address,email,day,amount,discount,status,note",
          mixed_record,
          R"yaml(inputs: {id: int, address: string, email: string, day: date, amount: double, status: string,
  discount: {type: double, default: 0}}
where: status != 'void' && day >= '2000-01-01'
nodes:
  town: {expr: "address.split(',')[0].upperAscii()"}
  domain: {expr: "email.substring(email.indexOf('@') + 1)"}
outputs: {id: id, town: town, domain: domain, month: "day.substring(0, 7)", net: amount * (1 - discount)}
)yaml",
          R"(SELECT id, upper(split_part(address, ',', 1)) AS town, substring(email, strpos(email, '@') + 1) AS domain,
  strftime(day, '%Y-%m') AS month, amount * (1 - coalesce(discount, 0)) AS net
FROM read_csv('mixed.csv', header = true, auto_detect = false, quote = '"', columns = {id: 'BIGINT', address: 'VARCHAR',
  email: 'VARCHAR', day: 'DATE', amount: 'DOUBLE', discount: 'DOUBLE', status: 'VARCHAR', note: 'VARCHAR'})
WHERE status != 'void' AND day >= DATE '2000-01-01')",
          R"(pl.scan_csv("mixed.csv", infer_schema=False,
    schema_overrides={"id": pl.Int64, "day": pl.Date, "amount": pl.Float64, "discount": pl.Float64})
  .filter((pl.col("status") != "void") & (pl.col("day") >= pl.date(2000, 1, 1)))
  .select("id", town=pl.col("address").str.split_exact(",", 1).struct.field("field_0").str.to_uppercase(),
    domain=pl.col("email").str.split_exact("@", 1).struct.field("field_1"), month=pl.col("day").dt.strftime("%Y-%m"),
    net=pl.col("amount") * (1 - pl.col("discount").fill_null(0))))"};
}

}  // namespace

const std::array<Shape, 5>& shapes() {
  static const std::array all{narrow(), nested(), csv(), lists(), mixed()};
  return all;
}

}  // namespace bench
