# Runs at the start of llama.cpp's project. The benchmark calls only its core library, and the rest takes longer to build.
set(LLAMA_BUILD_COMMON OFF)
set(LLAVA_BUILD OFF CACHE BOOL "" FORCE)
