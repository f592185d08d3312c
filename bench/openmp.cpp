// OpenMP tasks with `depend`. OpenMP keeps no graph, so one thread makes the tasks in each run, as the others take
// them.
#include "dag.hpp"

namespace bench {
namespace {

void make_tasks(const Dag& dag, std::vector<Int>& values) {
  [[maybe_unused]] const Int* const value = values.data();  // g++ does not count its use in `depend`
  for (std::size_t node = 0; node < dag.operands.size(); ++node) {
    [[maybe_unused]] const std::size_t first = dag.operands[node][0];
    [[maybe_unused]] const std::size_t second = dag.operands[node][1];
#pragma omp task default(none) shared(dag, values) firstprivate(node) depend(in : value[first], value[second]) \
    depend(out : value[node + 1])
    dag.run_node(node, values);
  }
}

void run_tasks(const Dag& dag, std::vector<Int>& values, int threads) {
#pragma omp parallel default(none) shared(dag, values) num_threads(threads)
#pragma omp single
  make_tasks(dag, values);
}

}  // namespace

void openmp_dag(benchmark::State& state, const Dag& dag) {
  std::vector<Int> values(dag.operands.size() + 1);
  time_dag(state, dag, [&](Int input) {
    values[0] = input;
    run_tasks(dag, values, static_cast<int>(threads_of(state)));
    return values.back();
  });
}

}  // namespace bench
