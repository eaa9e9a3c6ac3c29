// Streams, events, and the order of their work.
#include <algorithm>
#include <utility>

#include "tests/cuda/driver/driver.hpp"

namespace driver {

struct Event : Object {
  bool has_timing;
  bool is_captured = false;
  std::shared_ptr<Work> work;
};

namespace {

const Work* running;
Clock host_clock;

void merge(Clock& clock, const Clock& other) {
  for (const auto& [stream, time] : other) clock[stream] = std::max(clock[stream], time);
}

bool is_over(const std::shared_ptr<Work>& work) { return !work || !work->action; }

// The other streams whose work so far comes before new work on this one.
std::vector<Stream*> implicit_peers(Stream& stream) {
  Context& context = *stream.context;
  std::vector<Stream*> peers;
  if (&stream == &context.legacy_stream) {
    std::ranges::copy_if(context.streams, std::back_inserter(peers), &Stream::is_blocking);
  } else if (stream.is_blocking) {
    peers.push_back(&context.legacy_stream);
  }
  return peers;
}

void mark(Stream& stream, const std::shared_ptr<Work>& also_after = nullptr) {
  submit(stream, [] {}, also_after);
}

Event& uncaptured(Event* event) {
  require(!live(event).is_captured, "the event was last recorded during a capture");
  return *event;
}

}  // namespace

Stream& stream_of(Stream* handle) {
  switch (reinterpret_cast<uintptr_t>(handle)) {
    case 0:
    case 1: return current_context().legacy_stream;
    case 2: return current_context().per_thread_stream;
    default: return live(handle);
  }
}

void submit(Stream& stream, Action action, const std::shared_ptr<Work>& also_after) {
  if (stream.capture) return capture(stream, std::move(action));

  auto work = std::make_shared<Work>(Work{std::move(action), {stream.last, also_after}, &stream, host_clock});
  for (const Stream* peer : implicit_peers(stream)) {
    require(!peer->capture, "the legacy stream is unusable while a blocking stream is captured");
    work->after.push_back(peer->last);
  }
  std::erase(work->after, nullptr);
  for (const auto& earlier : work->after) merge(work->clock, earlier->clock);
  ++work->clock[&stream];
  stream.last = std::move(work);
}

void wait_for(const std::shared_ptr<Work>& work) {
  note("waits");
  for (std::vector pending{work}; !pending.empty();) {
    const std::shared_ptr<Work> next = pending.back();
    if (is_over(next)) {
      pending.pop_back();
    } else if (!next->after.empty()) {
      pending.push_back(std::move(next->after.back()));
      next->after.pop_back();
    } else {
      running = next.get();
      std::exchange(next->action, nullptr)();
    }
  }
  if (work) merge(host_clock, work->clock);
}

void wait_for(Stream& stream) {
  require(!stream.capture, "a stream cannot be waited for while it is captured");
  mark(stream);
  wait_for(stream.last);
}

const Work& running_work() { return *running; }

ENTRY Result cuStreamCreate(Stream** created, unsigned flags) {
  return serve(__func__, [&] {
    require(flags <= 1, "unknown flags");
    auto& stream = create<Stream>();
    stream.is_blocking = flags == 0;
    *created = stream.context->streams.emplace_back(&stream);
  });
}

ENTRY Result cuStreamDestroy_v2(Stream* stream) {
  return serve(__func__, [&] {
    require(!live(stream).capture, "the capture has not ended");
    stream->is_live = false;
  });
}

ENTRY Result cuStreamGetCtx(Stream* stream, Context** context) {
  return serve(__func__, [&] { *context = stream_of(stream).context; });
}

ENTRY Result cuStreamSynchronize(Stream* stream) {
  return serve(__func__, [&] {
    forbid_during_capture();
    wait_for(stream_of(stream));
  });
}

ENTRY Result cuStreamWaitEvent(Stream* handle, Event* event, unsigned flags) {
  return serve(__func__, [&] {
    Stream& stream = stream_of(handle);
    require(flags == 0, "flags are not emulated");
    require(!stream.capture, "a capture cannot depend on work outside it");
    mark(stream, uncaptured(event).work);
  });
}

ENTRY Result cuEventCreate(Event** created, unsigned flags) {
  constexpr unsigned disable_timing = 2;
  return serve(__func__, [&] {
    *created = &create<Event>();
    (*created)->has_timing = (flags & disable_timing) == 0;
  });
}

ENTRY Result cuEventDestroy_v2(Event* event) {
  return serve(__func__, [&] { live(event).is_live = false; });
}

ENTRY Result cuEventRecord(Event* event, Stream* handle) {
  return serve(__func__, [&] {
    Stream& stream = stream_of(handle);
    if (live(event).context != stream.context) refuse(Result::invalid_handle);
    mark(stream);
    event->work = stream.last;
    event->is_captured = stream.capture != nullptr;
  });
}

// Each piece of work takes a millisecond.
ENTRY Result cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return serve(__func__, [&] {
    for (Event* event : {start, end}) {
      require(uncaptured(event).has_timing && event->work, "the event has no timing, or was never recorded");
      require(is_over(event->work), "nothing has waited for the event");
    }
    const Stream* stream = end->work->stream;
    *milliseconds = static_cast<float>(end->work->clock[stream] - start->work->clock[stream]);
  });
}

}  // namespace driver
