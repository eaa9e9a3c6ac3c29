// What a retargeted module and the emulation expect of each other.
#pragma once

#include <cstdint>

namespace emulation {

// A kernel as the host calls it. Each parameter starts a slot of 8 bytes.
using Entry = void (*)(const uint64_t* parameters);

enum class Access : uint32_t { read, write };

// NVPTX's address spaces.
constexpr uint32_t generic_space = 0;
constexpr uint32_t global_space = 1;
constexpr uint32_t shared_space = 3;

// Shared arrays lie far apart, at addresses that no host has. The module lists their sizes in bytes,
// with 0 for the one that gets its size from the launch.
constexpr uint64_t shared_window = uint64_t{1} << 62;
constexpr uint64_t shared_spacing = uint64_t{1} << 40;
constexpr uint64_t shared_address(uint64_t array) { return shared_window + array * shared_spacing; }
constexpr const char* shared_sizes_symbol = "emulated_shared_sizes";

// Enough for the operands of any instruction below.
constexpr uint32_t register_count = 10;

}  // namespace emulation

#pragma GCC visibility push(default)
extern "C" {

// Checks an access to global or shared memory, and returns the host address of its bytes.
void* emulate_access(uint64_t address, uint64_t bytes, uint64_t alignment, uint32_t space,
                     emulation::Access access);
void emulate_assume_aligned(uint64_t address, uint64_t alignment);

// cp.async: of `bytes`, those past `read_bytes` are zero.
void emulate_start_copy(uint64_t to, uint64_t from, uint64_t bytes, uint32_t read_bytes);

// Instructions. `site` tells one occurrence from another. Results replace the first operands in `registers`.
void emulate_thread_index(uint32_t site, uint32_t* registers);
void emulate_block_index(uint32_t site, uint32_t* registers);
void emulate_barrier(uint32_t site, uint32_t* registers);
void emulate_commit_copies(uint32_t site, uint32_t* registers);
void emulate_await_copies(uint32_t site, uint32_t* registers);
void emulate_follow(uint32_t site, uint32_t* registers);
void emulate_butterfly(uint32_t site, uint32_t* registers);
void emulate_mma_f16(uint32_t site, uint32_t* registers);
void emulate_mma_tf32(uint32_t site, uint32_t* registers);
void emulate_mma_s8_s8(uint32_t site, uint32_t* registers);
void emulate_mma_s8_u8(uint32_t site, uint32_t* registers);
void emulate_mma_u8_s8(uint32_t site, uint32_t* registers);
void emulate_mma_u8_u8(uint32_t site, uint32_t* registers);
void emulate_dp4a_s8_s8(uint32_t site, uint32_t* registers);
void emulate_dp4a_s8_u8(uint32_t site, uint32_t* registers);
void emulate_dp4a_u8_s8(uint32_t site, uint32_t* registers);
void emulate_dp4a_u8_u8(uint32_t site, uint32_t* registers);
void emulate_round_to_tf32(uint32_t site, uint32_t* registers);
}
#pragma GCC visibility pop
