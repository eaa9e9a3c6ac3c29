# scripts/fuzz builds these with Clang. They are listed here so that scripts/lint compiles and checks them.
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL graph_json.cpp onnx_model.cpp tensor_file.cpp)
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED CONFIG)
target_link_libraries(fuzz_targets PRIVATE ingot_cli onnx_proto)
