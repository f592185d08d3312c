// Records through the command, and through its peers.
#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "programs.hpp"

namespace bench {
namespace {

constexpr Int records = 1'000'000;
constexpr Int processes = 2000;
constexpr std::array tags{"red", "green", "blue", "grey"};
constexpr std::array labels{"RED", "GREEN", "BLUE", "GREY"};

Int quantity(Int id) { return 1 + (id % 19); }
double price(Int id) { return 0.25 + (static_cast<double>(id * 7 % 199) / 2); }

// Made once, and shared by all systems.
class Files {
 public:
  Files() {
    std::ofstream orders(path("in.jsonl"));
    for (Int id = 0; id < records; ++id) {
      orders << R"({"id":)" << id << R"(,"qty":)" << quantity(id) << R"(,"price":)" << price(id) << R"(,"tag":")"
             << tags.at(static_cast<std::size_t>(id) % tags.size()) << "\"}\n";
    }
    std::ofstream(path("orders.yaml")) << "inputs: {id: int, qty: int, price: double, tag: string}\n"
                                          "nodes:\n"
                                          "  total: {expr: qty * price}\n"
                                          "  big: {expr: total > 500}\n"
                                          "  label: {expr: tag.upperAscii()}\n"
                                          "outputs: {id: id, total: total, big: big, label: label}\n";
    std::ofstream(path("echo.yaml")) << R"(nodes: {said: {exec: [echo, "${record.n}"]}})";
    std::ofstream numbers(path("numbers.txt"));
    std::ofstream as_records(path("numbers.jsonl"));
    std::ofstream uneven(path("uneven.jsonl"));
    for (Int n = 0; n < processes; ++n) {
      numbers << n << '\n';
      as_records << R"({"n":)" << n << "}\n";
      uneven << R"({"n":)" << n << R"(,"size":)" << (n % 50 == 0 ? 2000 : n * 7919 % 100) << "}\n";
    }
    std::ofstream(path("uneven.yaml"))
        << "inputs: {n: int, size: int}\n"
           "nodes: {sum: {expr: 'lists.range(size).map(x, lists.range(1000).map(y, x * y % 7).sum()).sum()'}}\n"
           "outputs: {n: 'sum >= 0 ? n : -1'}\n";
  }

  std::string path(const std::string& name) const { return folder_.beside(name); }
  const ScratchFile& folder() const noexcept { return folder_; }

 private:
  ScratchFile folder_;
};

const Files& files() {
  static const Files made;
  return made;
}

std::string after(const std::string& line, const std::string& key) {
  const std::size_t at = line.find('"' + key + "\":");
  return at == std::string::npos ? "" : line.substr(line.find_first_not_of(' ', at + key.size() + 3));
}

bool orders_are_right(Int copies) {
  std::ifstream output(files().path("out"));
  Int count = 0;
  for (std::string line; std::getline(output, line); ++count) {
    const Int id = count % records;
    const double total = static_cast<double>(quantity(id)) * price(id);
    if (std::strtoll(after(line, "id").c_str(), nullptr, 10) != id ||
        std::strtod(after(line, "total").c_str(), nullptr) != total ||
        !after(line, "big").starts_with(total > 500 ? "true" : "false") ||
        !after(line, "label")
             .starts_with('"' + std::string(labels.at(static_cast<std::size_t>(id) % labels.size())) + '"'))
      return false;
  }
  return count == copies * records;
}

// In any order, which is all that xargs keeps to.
bool echoes_are_right() {
  std::ifstream output(files().path("out"));
  std::vector<Int> numbers;
  for (std::string line; std::getline(output, line);)
    numbers.push_back(std::stoll(line.substr(line.find_first_of("0123456789"))));
  std::ranges::sort(numbers);
  return numbers == counting(processes);
}

void time_orders(benchmark::State& state, const std::string& command) {
  time_program(state, files().folder(), command, records, [] { return orders_are_right(1); });
}

std::string threads(const benchmark::State& state) { return std::to_string(threads_of(state)); }

std::string cellflow(const benchmark::State& state) {
  return cellflow_program + " run --quiet --threads " + threads(state);
}

void measure_memory(benchmark::State& state, Int copies, const std::string& flags) {
  const std::string command = "for _ in $(seq " + std::to_string(copies) + "); do cat in.jsonl; done | " +
                              with_peak(cellflow(state)) + " orders.yaml --input - " + flags + " > out";
  time_program(state, files().folder(), command, copies * records, [&] { return orders_are_right(copies); });
}

}  // namespace

void cellflow_batch(benchmark::State& state) {
  time_orders(state, cellflow(state) + " orders.yaml --input in.jsonl > out");
}

void jq_batch(benchmark::State& state) {
  time_orders(state,
              "jq -c '(.qty * .price) as $total | {id, total: $total, big: ($total > 500), label: (.tag | "
              "ascii_upcase)}' in.jsonl > out");
}

void miller_batch(benchmark::State& state) {
  time_orders(
      state,
      R"(mlr --jsonl put 'total = $qty * $price; $* = {"id": $id, "total": total, "big": total > 500, "label": toupper($tag)}' in.jsonl > out)");
}

void cellflow_exec(benchmark::State& state) {
  time_program(state, files().folder(), cellflow(state) + " echo.yaml --input numbers.jsonl > out", processes,
               echoes_are_right);
}

void xargs_exec(benchmark::State& state) {
  time_program(state, files().folder(), "xargs -n 1 -P " + threads(state) + " echo < numbers.txt >> out", processes,
               echoes_are_right);
}

void cellflow_threads(benchmark::State& state) {
  time_program(state, files().folder(), cellflow(state) + " uneven.yaml -i uneven.jsonl -o out", processes,
               echoes_are_right);
}

void cellflow_ranks(benchmark::State& state) {
  time_program(state, files().folder(),
               "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader -np " +
                   threads(state) + ' ' + cellflow_program +
                   "-mpi run --quiet --threads 1 uneven.yaml -i uneven.jsonl -o out",
               processes, echoes_are_right);
}

// These two check their own answers.
void with_mimalloc(benchmark::State& state) {
  time_program(state, files().folder(), "'" CELLFLOW_PROBE "' 200000", 200'000, [] { return true; });
}

void with_system_allocator(benchmark::State& state) {
  time_program(state, files().folder(), "'" CELLFLOW_PROBE "_without_mimalloc' 200000", 200'000, [] { return true; });
}

void cellflow_memory_small(benchmark::State& state) { measure_memory(state, 1, ""); }
void cellflow_memory_large(benchmark::State& state) { measure_memory(state, 10, ""); }
void cellflow_memory_small_saved(benchmark::State& state) { measure_memory(state, 1, "--db runs.db"); }
void cellflow_memory_large_saved(benchmark::State& state) { measure_memory(state, 10, "--db runs.db"); }

}  // namespace bench
