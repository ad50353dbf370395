#pragma once
#include <algorithm>
#include <limits>
#include <ostream>

#ifdef __CUDACC__
#define GEO_HD __host__ __device__
#else
#define GEO_HD
#endif

namespace geo::detail {

template <typename T>
class Interval {
 public:
  GEO_HD explicit Interval(T low, T high = std::numeric_limits<T>::max()) : low_(low), high_(high) {}
  GEO_HD T operator()(T value) const;
  friend std::ostream& operator<<(std::ostream& out, const Interval& self) { return out << self.low_; }

 private:
  T low_, high_;
};

template <typename T>
GEO_HD T Interval<T>::operator()(T value) const {
  return std::min(std::max(value, low_), high_);
}

}  // namespace geo::detail
