// Copies and fills, which are as asynchronous as "API synchronization behavior" in CUDA's manual allows.
#include <cstring>

#include "tests/cuda/driver/memory.hpp"

namespace driver {
namespace {

using emulation::Access;

// One end of a copy, to be found when the copy runs.
using End = std::function<std::byte*()>;

End allocated(Address address, size_t bytes, Access access) {
  require(allocation_at(address, bytes) != nullptr, "no allocation holds these bytes");
  return [=] {
    std::byte* found = locate(address, bytes, access);
    require(found != nullptr, "memory was freed before a copy or fill had run");
    return found;
  };
}

End on_host(const void* pointer, size_t bytes, Access access) {
  const auto address = reinterpret_cast<Address>(pointer);
  if (const Allocation* allocation = allocation_at(address, 1)) {
    require(allocation->is_host, "device memory where host memory belongs");
    return allocated(address, bytes, access);
  }
  return [=] { return static_cast<std::byte*>(const_cast<void*>(pointer)); };
}

void copy(Stream* stream, const End& to, const End& from, size_t bytes) {
  current_context();
  note("copies");
  submit(stream_of(stream), [=] {
    std::byte* destination = to();
    const std::byte* source = from();
    require(destination + bytes <= source || source + bytes <= destination, "a copy overlaps itself");
    std::memcpy(destination, source, bytes);
  });
}

}  // namespace

ENTRY Result cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Stream* stream) {
  return serve(__func__, [&] {
    copy(stream, allocated(to, bytes, Access::write), on_host(from, bytes, Access::read), bytes);
  });
}

ENTRY Result cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Stream* stream) {
  return serve(__func__, [&] {
    copy(stream, on_host(to, bytes, Access::write), allocated(from, bytes, Access::read), bytes);
  });
}

ENTRY Result cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes, Stream* stream) {
  return serve(__func__, [&] {
    copy(stream, allocated(to, bytes, Access::write), allocated(from, bytes, Access::read), bytes);
  });
}

ENTRY Result cuMemsetD8Async(Address to, unsigned char value, size_t bytes, Stream* stream) {
  return serve(__func__, [&] {
    submit(stream_of(stream),
           [=, end = allocated(to, bytes, Access::write)] { std::memset(end(), value, bytes); });
  });
}

}  // namespace driver
