// ingot._native as Python sees it. _native.pyi has the signatures.
#include <pthread.h>

#include <cstdint>
#include <new>

#include "python/native/interrupts.hpp"
#include "python/native/maps.hpp"
#include "python/native/numpy.hpp"
#include "python/native/object.hpp"
#include "python/native/package.hpp"
#include "python/native/runner.hpp"
#include "python/native/strings.hpp"

namespace ingot::python {
namespace {

struct RunnerObject {
  PyObject object;
  Runner runner;
};

Runner& runner_of(PyObject* self) { return reinterpret_cast<RunnerObject*>(self)->runner; }

PyObject* none() { return Py_NewRef(Py_None); }

PyObject* new_runner(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* handle = nullptr;
  PyObject* inputs = nullptr;
  PyObject* outputs = nullptr;
  DLDevice device{};
  int keeps_spares = 0;
  PyObject* first = nullptr;
  if (PyArg_ParseTuple(arguments, "OOO(ii)p|O!", &handle, &inputs, &outputs, &device.device_type,
                       &device.device_id, &keeps_spares, type, &first) == 0) {
    return nullptr;
  }
  Ref self(PyType_GenericAlloc(type, 0));
  if (!self) return nullptr;
  auto* runner = new (&runner_of(self.get())) Runner;
  if (first != nullptr) runner->take_turns_with(first, runner_of(first));
  return runner->open(handle, inputs, outputs, device, keeps_spares != 0) ? self.release() : nullptr;
}

void delete_runner(PyObject* self) {
  const Ref type(reinterpret_cast<PyObject*>(Py_TYPE(self)));  // an instance owns a reference to it
  runner_of(self).~Runner();
  PyObject_Free(self);
}

bool read_stream(PyObject* value, void*& stream) {
  const Ref number(PyNumber_Index(value));
  if (!number) return false;
  stream = reinterpret_cast<void*>(PyLong_AsSize_t(number.get()));
  if (PyErr_Occurred() == nullptr) return true;
  PyErr_Clear();
  return refuse("stream is out of range: %S", number.get());
}

PyObject* run(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  enum : uint8_t { inputs, outputs, out, stream, cancellation, profile, parameter_count };
  if (count != parameter_count)
    return PyErr_Format(PyExc_TypeError, "expected %d arguments", parameter_count);
  IngotRunOptions options{.struct_size = sizeof(options), .profile = PyObject_IsTrue(arguments[profile])};
  if (options.profile < 0 || !read_stream(arguments[stream], options.stream) ||
      to_address(arguments[cancellation], &options.cancellation) == 0) {
    return nullptr;
  }
  return runner_of(self)
      .run(arguments[inputs], arguments[outputs], arguments[out], arguments[stream], options)
      .release();
}

PyObject* infer_shapes(PyObject* self, PyObject* inputs) {
  return runner_of(self).infer_shapes(inputs).release();
}

PyObject* begin_turn(PyObject* self, PyObject* /*nothing*/) {
  return runner_of(self).begin_turn() ? Py_NewRef(runner_of(self).handle()) : nullptr;
}

PyObject* end_turn(PyObject* self, PyObject* /*exception*/) {
  runner_of(self).end_turn();
  return none();
}

PyObject* spare_bytes(PyObject* self, PyObject* /*nothing*/) {
  return PyLong_FromSize_t(runner_of(self).spare_bytes());
}

PyObject* release_spares(PyObject* self, PyObject* /*nothing*/) {
  runner_of(self).release_spares();
  return none();
}

PyObject* close_runner(PyObject* self, PyObject* /*nothing*/) {
  return runner_of(self).close() ? none() : nullptr;
}

PyObject* initialize(PyObject* /*module*/, PyObject* arguments) {
  PyObject* check = nullptr;
  PyObject* invalid_argument_error = nullptr;
  PyObject* ctrl_c_raises = nullptr;
  pthread_t main_thread{};
  if (PyArg_ParseTuple(arguments, "O&O&OOOk", to_address, &package.run, to_address, &package.infer_shapes,
                       &check, &invalid_argument_error, &ctrl_c_raises, &main_thread) == 0) {
    return nullptr;
  }
  package.check = Py_NewRef(check);
  package.invalid_argument_error = Py_NewRef(invalid_argument_error);
  watch_interrupts(ctrl_c_raises);
  set_main_thread(main_thread);
  return none();
}

PyObject* cancel_at(PyObject* /*module*/, PyObject* address) {
  IngotCancellation* cancellation = nullptr;
  if (to_address(address, &cancellation) == 0) return nullptr;
  cancel(*cancellation);
  return none();
}

void after_fork_in_child() {
  Turns::count_fork();
  set_main_thread(pthread_self());
}

PyMethodDef runner_methods[] = {
    {"run", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(run)), METH_FASTCALL},
    {"infer_shapes", infer_shapes, METH_O},
    {"__enter__", begin_turn, METH_NOARGS},
    {"__exit__", end_turn, METH_VARARGS},
    {"spare_bytes", spare_bytes, METH_NOARGS},
    {"release_spares", release_spares, METH_NOARGS},
    {"close", close_runner, METH_NOARGS},
    {},
};

PyType_Slot runner_slots[] = {
    {Py_tp_new, reinterpret_cast<void*>(new_runner)},
    {Py_tp_dealloc, reinterpret_cast<void*>(delete_runner)},
    {Py_tp_methods, runner_methods},
    {},
};

PyType_Spec runner_spec{"ingot._native.Runner", sizeof(RunnerObject), 0, Py_TPFLAGS_DEFAULT, runner_slots};

PyMethodDef functions[] = {
    {"initialize", initialize, METH_VARARGS},
    {"cancel", cancel_at, METH_O},
    {"encode_strings", encode_strings, METH_O},
    {"decode_strings", decode_strings, METH_O},
    {"encode_map", encode_map, METH_VARARGS},
    {"zip_rows", zip_rows, METH_VARARGS},
    {},
};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "ingot._native", nullptr, -1, functions};

PyObject* new_module() {
  if (!numpy::load()) return nullptr;
  if (pthread_atfork(nullptr, nullptr, after_fork_in_child) != 0) return PyErr_NoMemory();
  Ref module(PyModule_Create(&definition));
  const Ref type(module ? PyType_FromSpec(&runner_spec) : nullptr);
  return type && PyModule_AddObjectRef(module.get(), "Runner", type.get()) == 0 ? module.release() : nullptr;
}

}  // namespace
}  // namespace ingot::python

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name
PyMODINIT_FUNC PyInit__native() { return ingot::python::new_module(); }
