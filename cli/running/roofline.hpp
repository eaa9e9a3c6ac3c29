// How fast this machine computes and reads, measured on the spot.
#pragma once

#include <map>

namespace ingot::cli {

class Roofline {
 public:
  /// Takes a fraction of a second. It measures no working set much above `most_bytes`.
  Roofline(int threads, double most_bytes);

  /// Of float32 multiply-adds on the widest vectors.
  [[nodiscard]] double flops_a_second() const { return flops_a_second_; }
  /// When `working_set` bytes are read over and over, from whichever cache holds them.
  [[nodiscard]] double bytes_a_second(double working_set) const;
  /// Bytes a second, by the working sets that were measured.
  [[nodiscard]] const std::map<double, double>& bandwidths() const { return bandwidths_; }

 private:
  double flops_a_second_ = 0;
  std::map<double, double> bandwidths_;
};

}  // namespace ingot::cli
