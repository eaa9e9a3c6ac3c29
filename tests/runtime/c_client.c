#include "tests/runtime/c_client.h"

IngotStatus run_from_c(const char* path, float* x, float* y) {
  IngotModel* model = NULL;
  IngotContext* context = NULL;
  IngotStatus status = ingot_model_load(path, NULL, &model);
  if (status == INGOT_OK) status = ingot_context_create(model, NULL, &context);
  ingot_model_release(model);

  int64_t shape[] = {1, 4};
  DLTensor input = {.device = {kDLCPU, 0}, .ndim = 2, .dtype = {kDLFloat, 32, 1}, .shape = shape};
  DLTensor output = input;
  input.data = x;
  output.data = y;
  if (status == INGOT_OK) status = ingot_context_run(context, &input, 1, &output, 1, NULL);
  ingot_context_release(context);
  return status;
}
