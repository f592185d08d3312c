// A parallel map over files holds a parallel map over each file's chunks; a branch classifies them, and reduces add up.
#include "workflow.hpp"

#include <algorithm>
#include <cellflow/graph.hpp>
#include <functional>

#include "files.hpp"

namespace census {
namespace {

using cellflow::otherwise;
using cellflow::Ref;
using cellflow::when;

constexpr std::uint64_t chunk_bytes = std::uint64_t{64} * 1024;

struct Chunk {
  std::uint64_t offset;
  std::size_t size;
};

std::vector<Chunk> split(const File& file) {
  std::vector<Chunk> chunks;
  const std::uint64_t size = file.size();
  for (std::uint64_t at = 0; at < size; at += chunk_bytes) chunks.push_back({at, std::min(chunk_bytes, size - at)});
  return chunks;
}

bool is_binary(const std::string& bytes) { return bytes.find('\0') != std::string::npos; }

bool is_ascii(const std::string& bytes) {
  return std::ranges::none_of(bytes, [](char byte) { return static_cast<unsigned char>(byte) > 127; });
}

Count count(const std::string& bytes) {
  Count found{.chunks = 1, .bytes = bytes.size()};
  for (std::size_t at = bytes.find('\n'); at != std::string::npos; at = bytes.find('\n', at + 1)) ++found.lines;
  return found;
}

Ref<Tally> classify(cellflow::Graph& g, const Ref<std::string>& bytes) {
  const auto tally_as = [&](const char* kind, Count Tally::* field) {
    return g.node(
        kind,
        [field](const std::string& text) {
          Tally tally;
          tally.*field = count(text);
          return tally;
        },
        bytes);
  };
  return g.branch(
      "kind",
      when([&] { return g.node("is_binary", is_binary, bytes); }, [&] { return tally_as("binary", &Tally::binary); }),
      when([&] { return g.node("is_ascii", is_ascii, bytes); }, [&] { return tally_as("ascii", &Tally::ascii); }),
      otherwise([&] { return tally_as("other_text", &Tally::other_text); }));
}

}  // namespace

Count operator+(const Count& a, const Count& b) { return {a.chunks + b.chunks, a.lines + b.lines, a.bytes + b.bytes}; }

Tally operator+(const Tally& a, const Tally& b) {
  return {a.ascii + b.ascii, a.other_text + b.other_text, a.binary + b.binary};
}

cellflow::Plan make_plan() {
  cellflow::Graph g("census");
  auto files = g.map_collect("files", g.input<std::vector<std::string>>("paths"), [&](const Ref<std::string>& path) {
    auto file = g.node("open", [](const std::string& name) { return File(name); }, path);
    auto chunks = g.map("chunks", g.node("split", split, file), [&](const Ref<Chunk>& chunk) {
      return classify(g, g.node("read", [](const File& f, Chunk c) { return f.read(c.offset, c.size); }, file, chunk));
    });
    return g.reduce("sum", chunks, Tally(), std::plus());
  });
  auto readable = g.node(
      "readable",
      [](const cellflow::Collected<Tally>& outcomes) {
        std::vector<Tally> tallies;
        for (const auto& outcome : outcomes) {
          if (outcome.ok()) tallies.push_back(outcome.value());
        }
        return tallies;
      },
      files);
  g.output("files", files);
  g.output("total", g.reduce("total", readable, Tally(), std::plus()));
  return g.compile();
}

}  // namespace census
