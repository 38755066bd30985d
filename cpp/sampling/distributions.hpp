// Distributions of values, which nest: the length of a list is drawn from one, and its items from
// another. They make their values in a run's heap, so that no Python takes part in sampling.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

#include "machine/heap.hpp"
#include "random.hpp"

namespace algolearn {

// The drawing of one run's arguments. The key and the run's number fix them.
struct Draw {
  Draw(Heap& heap, std::uint64_t key, std::uint64_t run, std::uint64_t stream = 0)
      : heap(heap), key(key), run(run), random(key ^ stream, run) {}

  Heap& heap;
  const std::uint64_t key, run;
  Random random;
};

// Each call makes a new value. It may throw a Fault, or ImpossibleDraw.
struct Distribution {
  Value operator()(Draw& draw) const { return make(draw); }
  std::function<Value(Draw&)> make;

  // Where they are set, these draw as `make` does, but faster.
  std::optional<Value> constant = {};
  // Fills the cells with values. For integers, `raw` makes them plain.
  std::function<void(Random&, std::span<Word> cells, bool raw)> fill = {};
  bool fills_integers = false;
  std::function<Value(Draw&)> make_raw = {};  // A list of plain integers.
};

// What was drawn first leaves nothing to choose from, as for an integer from 0 to n - 1 if n is 0.
struct ImpossibleDraw : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class GraphForm { matrix, lists, edges };

struct GraphOptions {
  GraphForm form;
  bool directed, acyclic, connected, loops, weighted;
  Word communities;
  double crossing;  // The chance of an edge between two communities.
};

namespace distributions {

// A copy of the packed value.
Distribution constant(std::vector<Word> words);
// It draws from a random stream of its own, from the start each time. So all uses in one run agree.
Distribution shared(std::uint64_t stream, Distribution values);
Distribution choices(std::vector<Distribution> options);

// From `low` to `high`, both included.
Distribution integers(Distribution low, Distribution high);
// The symbol is one of + - * /, and the last rounds down.
Distribution arithmetic(char symbol, Distribution left, Distribution right);
Distribution floats(double low, double high);
Distribution quotients(Distribution numerators, double denominator);

Distribution lists(Distribution items, Distribution length);
Distribution distinct_integers(Distribution low, Distribution high, Distribution length);
Distribution sorted(Distribution lists);
Distribution matrices(Distribution cells, Distribution rows, Distribution columns);
Distribution tuples(std::vector<Distribution> fields);
Distribution strings(Distribution length, std::vector<Word> alphabet);
Distribution slices(Distribution sequences, Distribution length);
Distribution column(Distribution rows, Word index);

// A matrix has `no_edge` where there is none. Without weights, `weights` must be the constant 1.
Distribution graphs(Distribution vertices, Distribution density, Distribution weights,
                    Distribution no_edge, GraphOptions options);

// Draws a length, or throws ImpossibleDraw for a negative one.
Word draw_length(const Distribution& lengths, Draw& draw);

}  // namespace distributions
}  // namespace algolearn
