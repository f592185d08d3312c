// A lookup with totals over CSV, and Parquet to Parquet, beside DuckDB.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <string>

#include "programs.hpp"

namespace bench {
namespace {

constexpr Int flight_count = 4'000'000;
constexpr unsigned airport_count = 3000;
const std::string some_flights = "distance >= 400";  // nine in ten, in both CEL and SQL

std::string airport_code(unsigned number) {
  const auto letter = [](unsigned digit) { return static_cast<char>('A' + (digit % 26)); };
  return {letter(number / 676), letter(number / 26), letter(number)};
}

std::string city_of(unsigned airport) { return "City " + std::to_string(airport * 7 % 1000); }

std::string two_digits(unsigned number) { return (number < 10 ? "0" : "") + std::to_string(number); }

// Made once, and shared by both systems.
class Flights {
 public:
  Flights() {
    std::ofstream airports(folder_.beside("airports.csv"));
    airports << "iata,name,city\n";
    for (unsigned number = 0; number < airport_count; ++number)
      airports << airport_code(number) << ",Airport " << number << ',' << city_of(number) << '\n';
    write_flights();
    std::ofstream(folder_.beside("totals.yaml"))
        << "inputs: {origin: string, delay: int, fare: double}\n"
           "tables: {airports: {file: airports.csv, key: iata, columns: {city: string}}}\n"
           "results:\n"
           "  by_city:\n"
           "    group_by: {city: 'airports[origin].city'}\n"
           "    totals: {flights: count(), minutes: sum(delay), worst: max(delay), fares: sum(fare)}\n"
           "    order_by: [city]\n";
    const std::string two_columns =
        "inputs: {delay: int, distance: int, fare: double}\n"
        "keep: all\n"
        "outputs: {late: delay > 15, per_mile: fare / distance}\n";
    std::ofstream(folder_.beside("all.yaml")) << two_columns;
    std::ofstream(folder_.beside("some.yaml")) << two_columns << "where: " << some_flights << '\n';
    if (has_parquet())
      shell("cd '" + folder_.beside("") + "' && duckdb -c \"COPY (FROM 'flights.csv') TO 'flights.parquet'\"");
  }

  const ScratchFile& folder() const noexcept { return folder_; }

  bool totals_are_right() const {
    std::ifstream output(folder_.beside("out"));
    std::string line;
    std::getline(output, line);
    for (const auto& [city, totals] : by_city_) {
      const std::string start = city + ',' + std::to_string(totals.flights) + ',' + std::to_string(totals.minutes) +
                                ',' + std::to_string(totals.worst) + ',';
      if (!std::getline(output, line) || !line.starts_with(start)) return false;
      if (std::llround(100 * std::stod(line.substr(start.size()))) != totals.cents) return false;
    }
    return !std::getline(output, line);
  }

  bool parquet_is_right(const std::string& query) const {
    return shell("cd '" + folder_.beside("") +
                 "' && duckdb -noheader -csv -c \"SELECT count(*) > 0 AND bool_and(x IS NOT DISTINCT FROM y) FROM "
                 "(SELECT a AS x FROM read_parquet('out') a) POSITIONAL JOIN (SELECT b AS y FROM (" +
                 query + ") b)\" | grep -qx true");
  }

 private:
  struct Totals {
    Int flights = 0;
    Int minutes = 0;
    Int worst = INT64_MIN;
    Int cents = 0;
  };

  void write_flights() {
    std::ofstream flights(folder_.beside("flights.csv"));
    flights << "date,origin,destination,delay,distance,fare\n";
    std::mt19937 generator(1);
    const auto below = [&](unsigned end) { return static_cast<unsigned>(generator() % end); };
    for (Int i = 0; i < flight_count; ++i) {
      const unsigned origin = below(1 + below(airport_count));  // Some airports are far busier than others.
      const Int delay = static_cast<Int>(below(1 + below(300))) - 20;
      const unsigned cents = 3000 + below(90'000);
      flights << "2024-" << two_digits(1 + below(12)) << '-' << two_digits(1 + below(28)) << ' '
              << two_digits(below(24)) << ':' << two_digits(below(60)) << ":00," << airport_code(origin) << ','
              << airport_code(below(airport_count)) << ',' << delay << ',' << 100 + below(2900) << ',' << cents / 100
              << '.' << two_digits(cents % 100) << '\n';
      Totals& totals = by_city_[city_of(origin)];
      totals = {totals.flights + 1, totals.minutes + delay, std::max(totals.worst, delay), totals.cents + cents};
    }
  }

  ScratchFile folder_;
  std::map<std::string, Totals> by_city_;
};

const Flights& flights() {
  static const Flights made;
  return made;
}

std::string cellflow_job(const benchmark::State& state, const std::string& arguments) {
  return with_peak(cellflow_program + " run --quiet --threads " + std::to_string(threads_of(state))) + ' ' + arguments;
}

std::string duckdb_job(const benchmark::State& state, const std::string& query) {
  return with_peak("duckdb") + " -c \"SET threads = " + std::to_string(threads_of(state)) + "; " + query + '"';
}

void time_totals(benchmark::State& state, const std::string& command) {
  time_program(state, flights().folder(), command, flight_count, [] { return flights().totals_are_right(); });
}

std::string parquet_query(KeptRows rows) {
  return "SELECT *, delay > 15 AS late, fare / distance AS per_mile FROM 'flights.parquet'" +
         (rows == KeptRows::all ? "" : " WHERE " + some_flights);
}

void time_parquet(benchmark::State& state, const std::string& command, KeptRows rows) {
  time_program(state, flights().folder(), command, flight_count,
               [rows] { return flights().parquet_is_right(parquet_query(rows)); });
}

}  // namespace

bool has_parquet() { return std::filesystem::exists(CELLFLOW_COMMAND "-parquet") && is_installed("duckdb"); }

void cellflow_lookup(benchmark::State& state) {
  time_totals(state, cellflow_job(state, "totals.yaml -i flights.csv --result by_city=- --output-format csv > out"));
}

void duckdb_lookup(benchmark::State& state) {
  time_totals(state,
              duckdb_job(state,
                         "COPY (SELECT city, count(*), sum(delay), max(delay), sum(fare) FROM 'flights.csv' JOIN "
                         "'airports.csv' ON origin = iata GROUP BY city ORDER BY city) TO 'out' (FORMAT csv)"));
}

void cellflow_parquet(benchmark::State& state, KeptRows rows) {
  const std::string workflow = rows == KeptRows::all ? "all.yaml" : "some.yaml";
  time_parquet(state, cellflow_job(state, workflow + " -i flights.parquet -o out --output-format parquet"), rows);
}

void duckdb_parquet(benchmark::State& state, KeptRows rows) {
  time_parquet(state, duckdb_job(state, "COPY (" + parquet_query(rows) + ") TO 'out' (FORMAT parquet)"), rows);
}

}  // namespace bench
