# The double lies in a folder of its own, so that only a test which asks for it finds it.
file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp emulation/*.cpp)
add_library(cuda_double SHARED ${sources})
target_include_directories(cuda_double PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(cuda_double PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  CXX_VISIBILITY_PRESET hidden)

find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19/lib/cmake/llvm)
add_executable(retarget retarget.cpp)
target_include_directories(retarget PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(retarget SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(retarget PRIVATE -O0)
target_link_libraries(retarget PRIVATE LLVM)
set_target_properties(retarget PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
file(CREATE_LINK ${LLVM_TOOLS_BINARY_DIR}/llc ${CMAKE_CURRENT_BINARY_DIR}/llc SYMBOLIC)
