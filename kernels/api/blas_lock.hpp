#pragma once

namespace haarflow::blas {

/// Held during each call of OpenBLAS. It keeps the library on the calling thread, a setting of the whole process that
/// the last lock restores, and makes callers wait beyond the number of its work buffers: without one, OpenBLAS ends the
/// process or spins for ever.
class Lock {
 public:
  /// Throws InvalidArgument if the limit on address space leaves no room for one buffer.
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();

 private:
  struct Buffers;
  Buffers& buffers_;
};

}  // namespace haarflow::blas
