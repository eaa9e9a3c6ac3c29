#ifndef INGOT_TESTS_C_CLIENT_H
#define INGOT_TESTS_C_CLIENT_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Loads the pair at `path` and runs it on one row of four. */
IngotStatus run_from_c(const char* path, float* x, float* y);

#ifdef __cplusplus
}
#endif

#endif
