// Samples on their way from one task to one other, with no lock. ESPHome's RingBuffer does not build for the host.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

namespace esphome::kws {

template<size_t SIZE> class SampleRing {
  static_assert((SIZE & (SIZE - 1)) == 0, "The counts wrap, so the size must be a power of two.");

 public:
  /// For the writer. Takes all of the samples, or none if they do not fit.
  bool write(const uint8_t *bytes, size_t count) {
    const size_t written = this->written_, at = written % SIZE, first = std::min(count, SIZE - at);
    if (count > SIZE - (written - this->read_))
      return false;
    std::memcpy(this->samples_ + at, bytes, first * sizeof(int16_t));
    std::memcpy(this->samples_, bytes + first * sizeof(int16_t), (count - first) * sizeof(int16_t));
    this->written_ = written + count;
    return true;
  }

  /// For the reader. Lends `use` the oldest samples, `most` at most, and returns how many there were.
  template<typename F> size_t read(size_t most, F use) {
    const size_t read = this->read_, at = read % SIZE, count = std::min({most, SIZE - at, this->written_ - read});
    use(this->samples_ + at, count);
    this->read_ = read + count;
    return count;
  }

  /// For the reader.
  void clear() { this->read_ = this->written_.load(); }

 protected:
  int16_t samples_[SIZE];
  std::atomic<size_t> written_{0}, read_{0};
};

}  // namespace esphome::kws
