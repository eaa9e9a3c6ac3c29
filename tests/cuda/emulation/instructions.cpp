// The instructions that compute, in the terms of the PTX ISA manual: under their names, and "Matrix Fragments
// for" each shape of mma.
#include <bit>
#include <cmath>
#include <cstring>

#include "tests/cuda/emulation/grid.hpp"

namespace emulation {
namespace {

// The operands are membermask, a, b and c.
void butterfly(const Warp& warp) {
  std::array<uint32_t, warp_size> results;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const uint32_t* operands = warp[lane];
    if (operands[0] != ~0U) fault("a shuffle among part of a warp is not emulated");
    const uint32_t clamp = operands[3] & 31;
    const uint32_t segment_mask = operands[3] >> 8 & 31;
    const uint32_t max_lane = (lane & segment_mask) | (clamp & ~segment_mask);
    const uint32_t source = lane ^ (operands[2] & 31);
    results[lane] = warp[source <= max_lane ? source : lane][1];
  }
  for (uint32_t lane = 0; lane < warp_size; ++lane) warp[lane][0] = results[lane];
}

constexpr uint32_t tf32_bits = 0xFFFFE000;

// Element i of a fragment, whose registers hold two halves each, the lower one first.
float half_element(const uint32_t* fragment, uint32_t i) {
  const uint32_t bits = fragment[i / 2] >> (i % 2 * 16);
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  const float special = fraction == 0 ? INFINITY : NAN;
  const float finite = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  return std::copysign(exponent == 31 ? special : finite, (bits & 0x8000) != 0 ? -1.0F : 1.0F);
}

float tf32_element(const uint32_t* fragment, uint32_t i) {
  return std::bit_cast<float>(fragment[i] & tf32_bits);
}

// A lane's registers hold its fragments of A, B and C in turn.
constexpr uint32_t b_fragment = 4;
constexpr uint32_t c_fragment = 6;

struct Multiplicands {
  float a[16][16]{};
  float b[16][8]{};
};

// The manual leaves the order and rounding of the sum open.
void accumulate(const Warp& warp, const Multiplicands& matrices) {
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    for (uint32_t i = 0; i < 4; ++i) {
      const uint32_t row = i < 2 ? lane >> 2 : (lane >> 2) + 8;
      const uint32_t column = lane % 4 * 2 + (i & 1);
      auto sum = std::bit_cast<float>(warp[lane][c_fragment + i]);
      for (uint32_t k = 0; k < 16; ++k) sum += matrices.a[row][k] * matrices.b[k][column];
      warp[lane][i] = std::bit_cast<uint32_t>(sum);
    }
  }
}

void mma_m16n8k16_f16(const Warp& warp) {
  Multiplicands matrices;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const uint32_t group = lane >> 2;
    const uint32_t thread_in_group = lane % 4;
    for (uint32_t i = 0; i < 8; ++i) {
      const uint32_t row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
      const uint32_t column = thread_in_group * 2 + (i & 1) + (i < 4 ? 0 : 8);
      matrices.a[row][column] = half_element(warp[lane], i);
    }
    for (uint32_t i = 0; i < 4; ++i) {
      const uint32_t row = thread_in_group * 2 + (i & 1) + (i < 2 ? 0 : 8);
      matrices.b[row][group] = half_element(warp[lane] + b_fragment, i);
    }
  }
  accumulate(warp, matrices);
}

void mma_m16n8k8_tf32(const Warp& warp) {
  Multiplicands matrices;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    const uint32_t group = lane >> 2;
    const uint32_t thread_in_group = lane % 4;
    for (uint32_t i = 0; i < 4; ++i) {
      const uint32_t row = i == 0 || i == 2 ? group : group + 8;
      const uint32_t column = i < 2 ? thread_in_group : thread_in_group + 4;
      matrices.a[row][column] = tf32_element(warp[lane], i);
    }
    matrices.b[thread_in_group][group] = tf32_element(warp[lane] + b_fragment, 0);
    matrices.b[thread_in_group + 4][group] = tf32_element(warp[lane] + b_fragment, 1);
  }
  accumulate(warp, matrices);
}

template <class A, class B>
uint32_t dot_of_bytes(uint32_t a, uint32_t b) {
  uint32_t sum = 0;
  for (uint32_t shift = 0; shift < 32; shift += 8)
    sum += static_cast<A>(a >> shift) * static_cast<B>(b >> shift);
  return sum;
}

template <class A, class B>
void dp4a(uint32_t* registers) {
  registers[0] = registers[2] + dot_of_bytes<A, B>(registers[0], registers[1]);
}

// A register holds four neighbours along the depth, and those of a row or column are in one group of lanes.
template <class A, class B>
void mma_m16n8k32(const Warp& warp) {
  std::array<std::array<uint32_t, 4>, warp_size> sums;
  for (uint32_t lane = 0; lane < warp_size; ++lane) {
    for (uint32_t i = 0; i < 4; ++i) {
      const uint32_t column = lane % 4 * 2 + (i & 1);
      sums[lane][i] = warp[lane][c_fragment + i];
      for (uint32_t word = 0; word < 8; ++word) {
        sums[lane][i] += dot_of_bytes<A, B>(warp[lane / 4 * 4 + word % 4][i / 2 + word / 4 * 2],
                                            warp[column * 4 + word % 4][b_fragment + word / 4]);
      }
    }
  }
  for (uint32_t lane = 0; lane < warp_size; ++lane) std::memcpy(warp[lane], sums[lane].data(), 16);
}

}  // namespace
}  // namespace emulation

using namespace emulation;

void emulate_butterfly(uint32_t site, uint32_t* registers) { join_warp(site, registers, butterfly); }
void emulate_mma_f16(uint32_t site, uint32_t* registers) { join_warp(site, registers, mma_m16n8k16_f16); }
void emulate_mma_tf32(uint32_t site, uint32_t* registers) { join_warp(site, registers, mma_m16n8k8_tf32); }
void emulate_mma_s8_s8(uint32_t site, uint32_t* registers) {
  join_warp(site, registers, mma_m16n8k32<int8_t, int8_t>);
}
void emulate_mma_s8_u8(uint32_t site, uint32_t* registers) {
  join_warp(site, registers, mma_m16n8k32<int8_t, uint8_t>);
}
void emulate_mma_u8_s8(uint32_t site, uint32_t* registers) {
  join_warp(site, registers, mma_m16n8k32<uint8_t, int8_t>);
}
void emulate_mma_u8_u8(uint32_t site, uint32_t* registers) {
  join_warp(site, registers, mma_m16n8k32<uint8_t, uint8_t>);
}
void emulate_dp4a_s8_s8(uint32_t, uint32_t* registers) { dp4a<int8_t, int8_t>(registers); }
void emulate_dp4a_s8_u8(uint32_t, uint32_t* registers) { dp4a<int8_t, uint8_t>(registers); }
void emulate_dp4a_u8_s8(uint32_t, uint32_t* registers) { dp4a<uint8_t, int8_t>(registers); }
void emulate_dp4a_u8_u8(uint32_t, uint32_t* registers) { dp4a<uint8_t, uint8_t>(registers); }

// To nearest, with ties away from zero.
void emulate_round_to_tf32(uint32_t, uint32_t* registers) {
  constexpr uint32_t half_unit = 0x1000;
  constexpr uint32_t canonical_nan = 0x7FFFFFFF;
  const bool is_nan = std::isnan(std::bit_cast<float>(registers[0]));
  registers[0] = (is_nan ? canonical_nan : registers[0] + half_unit) & tf32_bits;
}
