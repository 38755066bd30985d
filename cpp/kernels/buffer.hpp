#pragma once

#include <memory>
#include <new>

#include "loops.hpp"

namespace algolearn::kernels {

// Uninitialized memory, aligned so that no vector straddles two cache lines.
template <class T>
class Buffer {
 public:
  explicit Buffer(Index size)
      : data_(static_cast<T*>(::operator new(size * sizeof(T), kAlignment))) {}

  T* data() const { return data_.get(); }
  T& operator[](Index index) const { return data()[index]; }

 private:
  static constexpr std::align_val_t kAlignment{kVectorBytes};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace algolearn::kernels
