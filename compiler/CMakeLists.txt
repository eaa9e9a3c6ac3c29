include(codegen/llvm.cmake)
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
# The shared ICU would bring along all of its data. See support/text_encoding.cpp.
find_path(INGOT_ICU_INCLUDE_DIR unicode/ucnv.h REQUIRED)
find_library(INGOT_ICU_LIBRARY libicuuc.a REQUIRED)
find_library(INGOT_RE2_LIBRARY libre2.a REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_compiler STATIC ${sources})
target_include_directories(ingot_compiler PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_include_directories(ingot_compiler SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${LLD_INCLUDE_DIRS}
  ${INGOT_ICU_INCLUDE_DIR} ${INGOT_XXHASH_INCLUDE_DIR} ${INGOT_DLPACK_INCLUDE_DIR})
target_link_libraries(ingot_compiler
  PUBLIC fmt::fmt
  PRIVATE onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json ingot_llvm Threads::Threads
    ${INGOT_ICU_LIBRARY} ${INGOT_RE2_LIBRARY})
ingot_embed(ingot_compiler ingot_text_archive $<TARGET_FILE:ingot_text>)
ingot_embed(ingot_compiler ingot_web_loader ${CMAKE_CURRENT_SOURCE_DIR}/emit/web/loader.mjs)

# Folding must round as the generated code does, one operation at a time.
target_compile_options(ingot_compiler PRIVATE -ffp-contract=off)
set_property(SOURCE emit/graph_json.cpp APPEND PROPERTY COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")

# Calibration is arithmetic on every weight, which GCC vectorizes only from -O3.
set(numeric ops/quantized/hadamard.cpp passes/quantize/layer_choice.cpp calibrate/statistics/*.cpp calibrate/rounding/*.cpp)

ingot_build_quickly(ingot_compiler HOT ${numeric} support/digest.cpp emit/packed_text.cpp calibrate/measuring/output_error.cpp
  passes/quantize/products.cpp passes/quantize/quantized_products.cpp
  support/dtype.cpp support/narrow_types.cpp support/tensor.cpp ir/expr/*.cpp ir/loop/interpreter.cpp ir/plan/weights.cpp
  ops/quantized/narrow_codes.cpp ops/quantized/narrow_floats.cpp ops/quantized/quantized_matrix.cpp
  passes/quantize/convert_weights.cpp passes/quantize/share_tables.cpp
  schedule/lowering/strided_constant.cpp schedule/cpu/conv/winograd/filters.cpp schedule/cpu/matmul/panels.cpp
  schedule/cpu/matmul/paired_weights.cpp schedule/cpu/matmul/integer/excess.cpp emit/library_file.cpp
  emit/web/wasm_file.cpp)
file(GLOB numeric ${numeric})
set_property(SOURCE ${numeric} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> -fno-trapping-math)
set_property(SOURCE calibrate/statistics/dense.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=fast)
