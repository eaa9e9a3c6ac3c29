# ingot._native, the hot path of the Python package. It is handed the runtime's functions, and links neither
# the runtime nor Python.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_python MODULE ${sources})
target_include_directories(ingot_python PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_include_directories(ingot_python SYSTEM PRIVATE ${INGOT_DLPACK_INCLUDE_DIR})
target_link_libraries(ingot_python PRIVATE Python::Module ${CMAKE_DL_LIBS})
target_compile_definitions(ingot_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
# At exit, Python ends a daemon thread by unwinding its stack. No destructor may run then: it has no GIL.
target_compile_options(ingot_python PRIVATE -fno-exceptions)
target_link_options(ingot_python PRIVATE LINKER:--as-needed)
set_target_properties(ingot_python PROPERTIES
  PREFIX ""
  OUTPUT_NAME _native
  SUFFIX .abi3.so
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
