// Random graphs in which each edge is there by a chance of its own (Erdos and Renyi).
//
// The vertices get ranks at random, so that their numbers give nothing away. The edges of an
// acyclic graph lead up in rank, and a community is a stretch of ranks.
#include <limits>
#include <numeric>

#include "distributions.hpp"
#include "lanes.hpp"
#include "machine/library/protocols.hpp"

namespace algolearn::distributions {
namespace {

struct WeightedEdge {
  Word from, to;
  Value weight;
};

std::vector<Word> shuffled_ranks(Word count, Random& random) {
  std::vector<Word> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  for (Word i = count - 1; i > 0; --i) std::swap(ranks[i], ranks[random.up_to(i)]);
  return ranks;
}

// What `draw_edges` gives if all edges have one chance and one weight. No branch depends on a draw.
std::vector<WeightedEdge> draw_alike(Word count, double density, Value weight,
                                     const GraphOptions& options, Draw& draw) {
  std::vector<WeightedEdge> edges;
  std::vector<double> numbers(count);
  std::size_t found = 0;
  for (Word u = 0; u < count; ++u) {
    const Word first = options.directed ? 0 : u;
    fill_uniform(draw.random, std::span(numbers).subspan(first));
    if (!options.loops) numbers[u] = std::numeric_limits<double>::infinity();
    if (found + count > edges.size()) edges.resize(2 * found + 8 * count, {0, 0, weight});
    for (Word v = first; v < count; ++v) {
      edges[found].from = u;
      edges[found].to = v;
      found += numbers[v] <= density;
    }
  }
  edges.resize(found);
  return edges;
}

// A matrix takes the weight 0 for no edge, which would break a connected graph apart.
Value draw_other_than_zero(const Distribution& weights, Draw& draw) {
  constexpr int kAttempts = 1000;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (const Value weight = weights(draw); is_true(weight)) return weight;
  }
  throw ImpossibleDraw("a connected matrix needs weights other than 0");
}

// In order of both ends. An undirected edge stands once, from its smaller end.
std::vector<WeightedEdge> draw_edges(Word count, double density, const Distribution& weights,
                                     const GraphOptions& options, Draw& draw) {
  const std::vector<Word> ranks = shuffled_ranks(count, draw.random);
  // By rank. In a connected graph, each but the first has an edge from a lower one.
  std::vector<Word> parent(count, -1), community(count);
  for (Word rank = 0; rank < count; ++rank) {
    if (options.connected && rank > 0) parent[rank] = draw.random.up_to(rank - 1);
    if (options.communities > 1)
      community[rank] = rank * std::min(options.communities, count) / count;
  }
  const auto chance = [&](Word from, Word to) {
    if (from == to) return options.loops ? density : 0.0;
    if (!options.directed && to < from) std::swap(from, to);
    if (parent[to] == from) return 1.0;
    if (community[from] != community[to]) return from < to ? options.crossing : 0.0;
    return options.acyclic && to < from ? 0.0 : density;
  };
  std::vector<WeightedEdge> edges;
  const bool alike = !options.connected && !options.acyclic && options.communities == 1;
  if (alike && weights.constant)
    return draw_alike(count, density, *weights.constant, options, draw);
  for (Word u = 0; u < count; ++u) {
    for (Word v = options.directed ? 0 : u; v < count; ++v) {
      if (draw.random.uniform() > chance(ranks[u], ranks[v])) continue;
      const bool in_tree = parent[ranks[v]] == ranks[u] || parent[ranks[u]] == ranks[v];
      const bool must_show = in_tree && options.form == GraphForm::matrix;
      edges.push_back({u, v, must_show ? draw_other_than_zero(weights, draw) : weights(draw)});
    }
  }
  return edges;
}

Value as_matrix(Word count, std::span<const WeightedEdge> edges, Value no_edge,
                const GraphOptions& options, Heap& heap) {
  Object& matrix = heap.make(Type::list, count);
  for (Word& cell : std::span(matrix.cells, count)) {
    Object& row = heap.make(Type::list, count);
    std::fill_n(row.cells, count, no_edge.bits());
    cell = Value(&row).bits();
  }
  for (const auto& [from, to, weight] : edges) {
    Value(matrix.cells[from]).object().cells[to] = weight.bits();
    if (!options.directed) Value(matrix.cells[to]).object().cells[from] = weight.bits();
  }
  return &matrix;
}

Value as_lists(Word count, std::span<const WeightedEdge> edges, const GraphOptions& options,
               Heap& heap) {
  Object& graph = heap.make(Type::list, count);
  std::vector<Word> degrees(count);
  for (const auto& [from, to, weight] : edges) {
    ++degrees[from];
    degrees[to] += !options.directed && from != to;
  }
  // Each list has room for its neighbours, and grows as they are added.
  for (Word u = 0; u < count; ++u) {
    Object& neighbours = heap.make(Type::list, degrees[u]);
    neighbours.length = 0;
    graph.cells[u] = Value(&neighbours).bits();
  }
  const auto add = [&](Word from, Word to, Value weight) {
    const Value pair[] = {Value::small(to), weight};
    const Value entry = options.weighted ? &heap.make(Type::tuple, pair) : pair[0];
    Object& neighbours = Value(graph.cells[from]).object();
    neighbours.cells[neighbours.length++] = entry.bits();
  };
  for (const auto& [from, to, weight] : edges) {
    add(from, to, weight);
    if (!options.directed && from != to) add(to, from, weight);
  }
  return &graph;
}

Value as_edges(std::span<const WeightedEdge> edges, const GraphOptions& options, Heap& heap) {
  Object& list = heap.make(Type::list, std::ssize(edges));
  Word* cell = list.cells;
  for (const auto& [from, to, weight] : edges) {
    const Value fields[] = {Value::small(from), Value::small(to), weight};
    *cell++ = Value(&heap.make(Type::tuple, std::span(fields, options.weighted ? 3 : 2))).bits();
  }
  return &list;
}

}  // namespace

Distribution graphs(Distribution vertices, Distribution density, Distribution weights,
                    Distribution no_edge, GraphOptions options) {
  if (options.communities < 1) throw std::invalid_argument("there is no community");
  return {[=](Draw& draw) {
    const Word count = draw_length(vertices, draw);
    require(count <= kMaxCells && count * count <= kMaxCells, Cause::memory_limit);
    draw.heap.spend(count * count);
    const auto edges = draw_edges(count, as_real(density(draw)), weights, options, draw);
    if (options.form == GraphForm::edges) return as_edges(edges, options, draw.heap);
    if (options.form == GraphForm::lists) return as_lists(count, edges, options, draw.heap);
    return as_matrix(count, edges, no_edge(draw), options, draw.heap);
  }};
}

}  // namespace algolearn::distributions
