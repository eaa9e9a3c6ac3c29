// The checksums that library.h defines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/os/file.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

/// What `blocks`, which lie at `offset` in a part of a library, add to that part's checksum.
uint64_t checksum_of(std::span<const std::byte> blocks, size_t offset);

/// For a file that is not loaded yet, since damaged code could crash the dynamic loader.
bool code_matches(const File& library, const Checksums& checksums);

}  // namespace ingot::runtime
