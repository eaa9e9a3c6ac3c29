// Stream capture and graphs.
#include <algorithm>
#include <list>
#include <thread>

#include "tests/cuda/driver/driver.hpp"

namespace driver {

enum class CaptureMode : int { global, this_thread, relaxed };

struct Capture {
  CaptureMode mode;
  std::thread::id thread;
  std::vector<Action> actions;
};

struct Graph : Object {
  std::vector<Action> actions;
};

struct Executable : Object {
  std::vector<Action> actions;
  std::shared_ptr<Work> last_launch;
};

namespace {

std::list<std::shared_ptr<Capture>> captures;

bool forbids_unsafe_calls(const std::shared_ptr<Capture>& capture) {
  if (capture->thread == std::this_thread::get_id()) return capture->mode != CaptureMode::relaxed;
  return capture->mode == CaptureMode::global;
}

}  // namespace

void capture(Stream& stream, Action action) { stream.capture->actions.push_back(std::move(action)); }

void forbid_during_capture() {
  require(std::ranges::none_of(captures, forbids_unsafe_calls), "this call is forbidden during a capture");
}

ENTRY Result cuStreamBeginCapture_v2(Stream* handle, CaptureMode mode) {
  return serve(__func__, [&] {
    Stream& stream = stream_of(handle);
    require(&stream != &stream.context->legacy_stream, "the legacy stream cannot be captured");
    require(!stream.capture, "the stream is being captured already");
    require(mode <= CaptureMode::relaxed, "an unknown mode");
    stream.capture = captures.emplace_back(new Capture{mode, std::this_thread::get_id()});
  });
}

ENTRY Result cuStreamIsCapturing(Stream* handle, int* status) {
  return serve(__func__, [&] {
    const Stream& stream = stream_of(handle);
    const auto holds_legacy = [](const Stream* other) { return other->is_blocking && other->capture; };
    if (&stream == &stream.context->legacy_stream &&
        std::ranges::any_of(stream.context->streams, holds_legacy)) {
      refuse(Result::stream_capture_implicit);
    }
    *status = stream.capture ? 1 : 0;
  });
}

ENTRY Result cuStreamEndCapture(Stream* handle, Graph** graph) {
  return serve(__func__, [&] {
    const std::shared_ptr<Capture> ended = std::move(stream_of(handle).capture);
    require(ended != nullptr, "the stream is not being captured");
    require(ended->mode == CaptureMode::relaxed || ended->thread == std::this_thread::get_id(),
            "another thread began the capture");
    captures.remove(ended);
    *graph = nullptr;
    *graph = &create<Graph>();
    (*graph)->actions = std::move(ended->actions);
  });
}

ENTRY Result cuGraphDestroy(Graph* graph) {
  return serve(__func__, [&] { live(graph).is_live = false; });
}

ENTRY Result cuGraphInstantiateWithFlags(Executable** executable, Graph* graph, unsigned long long flags) {
  return serve(__func__, [&] {
    require(flags == 0, "flags are not emulated");
    *executable = &create<Executable>();
    (*executable)->actions = live(graph).actions;
  });
}

ENTRY Result cuGraphExecDestroy(Executable* executable) {
  return serve(__func__, [&] { live(executable).is_live = false; });
}

ENTRY Result cuGraphLaunch(Executable* executable, Stream* handle) {
  return serve(__func__, [&] {
    Stream& stream = stream_of(handle);
    require(live(executable).context == stream.context, "the graph and the stream are of different contexts");
    require(!stream.capture, "the launch of a graph cannot be captured");
    const auto replay = [executable] {
      for (const Action& action : executable->actions) action();
    };
    submit(stream, replay, executable->last_launch);
    executable->last_launch = stream.last;
  });
}

}  // namespace driver
