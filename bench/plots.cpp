// Line charts as SVG.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>

#include "figures.hpp"

namespace bench {
namespace {

struct Line {
  std::string name;
  std::vector<std::optional<double>> values{};  // one for each label
};

struct Chart {
  std::string title;
  std::string x_title;
  std::vector<std::string> labels{};
  std::vector<Line> lines{};
};

class Drawing {
 public:
  Drawing(const std::string& path, const Chart& chart) : svg_(path), chart_(chart) {
    for (const Line& line : chart.lines) {
      for (const std::optional<double>& value : line.values) top_ = std::max(top_, std::ceil(value.value_or(0) - 0.1));
    }
    svg_
        << R"(<svg xmlns="http://www.w3.org/2000/svg" width="720" height="340" font-family="sans-serif" font-size="13">)"
        << R"(<rect width="720" height="340" fill="#fff"/>)" << '\n';
    text(20, 24, R"(font-weight="bold")", chart.title);
    text(280, 330, R"(text-anchor="middle")", chart.x_title);
    for (int quarter = 0; quarter <= 4; ++quarter) {
      svg_ << R"(<path stroke="#ddd" d="M60 )" << y(top_ * quarter / 4) << R"(H500"/>)";
      text(52, y(top_ * quarter / 4) + 4, R"(text-anchor="end")", top_ * quarter / 4);
    }
    for (std::size_t i = 0; i < chart.labels.size(); ++i) text(x(i), 310, R"(text-anchor="middle")", chart.labels[i]);
    for (std::size_t i = 0; i < chart.lines.size(); ++i) draw(chart.lines[i], i);
    svg_ << "</svg>\n";
  }

 private:
  double x(std::size_t index) const {
    return 80 + (400 * static_cast<double>(index) / std::max(1.0, static_cast<double>(chart_.labels.size()) - 1));
  }
  double y(double value) const { return std::round(290 - (230 * value / top_)); }

  template <class Content>
  void text(double left, double base, const std::string& attributes, const Content& content) {
    svg_ << R"(<text x=")" << left << R"(" y=")" << base << "\" " << attributes << '>' << content << "</text>\n";
  }

  void draw(const Line& line, std::size_t index) {
    constexpr std::array colours{"#d55e00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#777"};
    const std::string colour = colours.at(index % colours.size());
    std::ostringstream points;
    for (std::size_t i = 0; const std::optional<double>& value : line.values) {
      if (value) {
        points << x(i) << ',' << y(*value) << ' ';
        svg_ << R"(<circle r="4" fill=")" << colour << R"(" cx=")" << x(i) << R"(" cy=")" << y(*value) << R"("/>)";
      }
      ++i;
    }
    svg_ << R"(<polyline fill="none" stroke-width="2" stroke=")" << colour << R"(" points=")" << points.str()
         << "\"/>\n";
    text(520, 70 + (22 * static_cast<double>(index)), R"(font-weight="bold" fill=")" + colour + '"', line.name);
  }

  std::ofstream svg_;
  const Chart& chart_;
  double top_ = 1;
};

std::optional<double> over(std::optional<double> first, std::optional<double> second) {
  return first && second ? std::optional(*first / *second) : std::nullopt;
}

Chart by_node_cost(const Figures& figures) {
  Chart chart{"Wavefront on " + std::to_string(cores()) + " cores: speed-up over a serial loop", "work in each node"};
  for (const std::int64_t ns : node_costs_ns) chart.labels.push_back(with_cost("", ns));
  for (const auto& [system, name] : {std::pair("cellflow", "cellflow"),
                                     {"TBB flow graph", "flow graph, lightweight"},
                                     {"the same, as tasks", "flow graph, as tasks"},
                                     {"Taskflow", "Taskflow"}}) {
    Line& line = chart.lines.emplace_back(Line{name});
    for (const std::int64_t ns : node_costs_ns) {
      const std::string workload = with_cost("wavefront", ns);
      line.values.push_back(over(figures.best(workload, "a serial loop"), figures.on_all_cores(workload, system)));
    }
  }
  return chart;
}

Chart by_threads(const Figures& figures) {
  Chart chart{"cellflow on " + std::to_string(cores()) + " cores: speed-up over one thread", "threads"};
  for (const char* workload : {"map", "map 1 us", "ragged 1 us", "wavefront 1 us", "layers 1 us", "batch nested"}) {
    const Figures::ByThreads* times = figures.find(workload, "cellflow");
    if (times == nullptr) continue;
    Line& line = chart.lines.emplace_back(Line{workload});
    chart.labels.clear();
    for (const auto& [threads, figure] : *times) {
      chart.labels.push_back(std::to_string(threads));
      line.values.emplace_back(times->begin()->second.ns / figure.ns);
    }
  }
  return chart;
}

}  // namespace

void draw_plots(const std::string& folder, const Figures& figures) {
  const Drawing costs(folder + "/node-cost.svg", by_node_cost(figures));
  const Drawing threads(folder + "/threads.svg", by_threads(figures));
}

}  // namespace bench
