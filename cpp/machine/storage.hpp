// The words that an object owns.
#pragma once

#include <algorithm>
#include <vector>

#include "integers.hpp"

namespace algolearn {

// Like a vector, but it leaves new words unset. So within its capacity, resizing takes no branch on
// the old size, which a processor could not guess from one run to the next.
class Storage {
 public:
  Word* data() { return words_.data(); }
  const Word* data() const { return words_.data(); }
  std::size_t size() const { return size_; }
  std::size_t capacity() const { return words_.size(); }

  Word* begin() { return data(); }
  Word* end() { return data() + size_; }
  const Word* begin() const { return data(); }
  const Word* end() const { return data() + size_; }
  Word& operator[](std::size_t position) { return words_[position]; }
  const Word& operator[](std::size_t position) const { return words_[position]; }

  void resize(std::size_t size) {
    if (size > capacity()) grow(std::max(size, 2 * size_));
    size_ = size;
  }

 private:
  template <class T>
  struct UnsetAllocator : std::allocator<T> {
    template <class Other>
    struct rebind {
      using other = UnsetAllocator<Other>;
    };
    void construct(T*) {}
    void construct(T* place, const T& value) { *place = value; }
  };
  using Words = std::vector<Word, UnsetAllocator<Word>>;

  [[gnu::noinline]] void grow(std::size_t capacity) {
    Words larger(capacity);
    std::copy_n(data(), size_, larger.data());
    words_ = std::move(larger);
  }

  Words words_;
  std::size_t size_ = 0;
};

}  // namespace algolearn
