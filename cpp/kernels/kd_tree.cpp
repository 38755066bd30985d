#include "kd_tree.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "number_limits.hpp"

namespace algolearn::kernels {
namespace {

template <class T>
class Builder {
 public:
  Builder(const Matrix<T>& matrix, Index leaf_rows, Checkpoint& checkpoint)
      : matrix_(matrix), leaf_rows_(leaf_rows), checkpoint_(checkpoint), entries_(matrix.rows) {}

  KdTree<T> build() && {
    for (Index row = 0; row < matrix_.rows; ++row) entries_[row].row = row;
    add_node(0, matrix_.rows);
    tree_.order.reserve(matrix_.rows);
    for (const Entry& entry : entries_) tree_.order.push_back(entry.row);
    return std::move(tree_);
  }

 private:
  struct Entry {
    T key;
    Index row;
  };

  // NaN has no place in an order, and the kernel gives up on such a query anyway.
  T value(const Entry& entry, Index column) const {
    const T found = matrix_.data[entry.row * matrix_.stride + column];
    return std::isnan(found) ? 0 : found;
  }

  // Returns the box's widest side.
  Index add_box(Index begin, Index end) {
    const Index width = matrix_.width;
    tree_.boxes.insert(tree_.boxes.end(), width, kLargest<T>);
    tree_.boxes.insert(tree_.boxes.end(), width, -kLargest<T>);
    T *const low = &tree_.boxes.end()[-2 * width], *const high = low + width;
    for (Index i = begin; i < end; ++i) {
      for (Index k = 0; k < width; ++k) {
        const T found = value(entries_[i], k);
        low[k] = std::min(low[k], found);
        high[k] = std::max(high[k], found);
      }
    }
    Index widest = 0;
    for (Index k = 1; k < width; ++k) {
      if (high[k] - low[k] > high[widest] - low[widest]) widest = k;
    }
    return widest;
  }

  void add_node(Index begin, Index end) {
    checkpoint_();
    const Index node = std::ssize(tree_.nodes), side = add_box(begin, end);
    tree_.nodes.push_back({begin, end, 0});
    const Index leaves = (end - begin + leaf_rows_ - 1) / leaf_rows_;
    if (leaves == 1) return;

    const Index middle = begin + leaves / 2 * leaf_rows_;
    for (Index i = begin; i < end; ++i) entries_[i].key = value(entries_[i], side);
    std::nth_element(entries_.begin() + begin, entries_.begin() + middle, entries_.begin() + end,
                     [](const Entry& a, const Entry& b) { return a.key < b.key; });
    add_node(begin, middle);
    tree_.nodes[node].second_child = std::ssize(tree_.nodes);
    add_node(middle, end);
  }

  const Matrix<T>& matrix_;
  const Index leaf_rows_;
  Checkpoint& checkpoint_;
  std::vector<Entry> entries_;
  KdTree<T> tree_;
};

}  // namespace

template <class T>
KdTree<T> build_kd_tree(const Matrix<T>& matrix, Index leaf_rows, Checkpoint& checkpoint) {
  return Builder<T>(matrix, leaf_rows, checkpoint).build();
}

template KdTree<float> build_kd_tree(const Matrix<float>&, Index, Checkpoint&);
template KdTree<double> build_kd_tree(const Matrix<double>&, Index, Checkpoint&);

}  // namespace algolearn::kernels
