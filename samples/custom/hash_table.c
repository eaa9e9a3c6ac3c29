/* The functions that external.ingot names: a table from int64 to float32, with linear probing. */
#include <ingot/external.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

IngotFunction acme_table_build, acme_table_lookup, acme_table_free;

typedef struct Slot {
  int64_t key;
  float value;
  bool is_taken;
} Slot;

typedef struct Table {
  size_t capacity; /* a power of two, and more than there are keys */
  Slot slots[];
} Table;

static size_t element_count(const DLTensor* tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) count *= (size_t)tensor->shape[axis];
  return count;
}

/* The slot that holds the key, or else the one that it would take. */
static size_t find(const Table* table, int64_t key) {
  size_t slot = ((uint64_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (table->capacity - 1);
  while (table->slots[slot].is_taken && table->slots[slot].key != key) {
    slot = (slot + 1) & (table->capacity - 1);
  }
  return slot;
}

int32_t acme_table_build(IngotCall* call) {
  const int64_t* keys = call->inputs[0].data;
  const float* values = call->inputs[1].data;
  const size_t count = element_count(&call->inputs[0]);
  size_t capacity = 1;
  while (capacity <= 2 * count) capacity *= 2;
  Table* table = calloc(1, sizeof(Table) + capacity * sizeof(Slot));
  if (table == NULL) {
    snprintf(call->message, call->message_capacity, "out of memory");
    return 1;
  }
  table->capacity = capacity;
  for (size_t i = 0; i < count; ++i) {
    Slot* slot = &table->slots[find(table, keys[i])];
    if (slot->is_taken) {
      free(table); /* the destroy hook runs only after a success */
      snprintf(call->message, call->message_capacity, "the key %" PRId64 " comes twice", keys[i]);
      return 2;
    }
    *slot = (Slot){keys[i], values[i], true};
  }
  call->state = table;
  *(void**)call->outputs[0].data = table;
  return 0;
}

/* It only reads the table, so any number of Contexts may call it at once. */
int32_t acme_table_lookup(IngotCall* call) {
  const Table* table = *(void**)call->inputs[0].data;
  const int64_t* keys = call->inputs[1].data;
  float* values = call->outputs[0].data;
  const float missing = call->attributes[0].floats[0];
  const size_t count = element_count(&call->inputs[1]);
  for (size_t i = 0; i < count; ++i) {
    const Slot* slot = &table->slots[find(table, keys[i])];
    values[i] = slot->is_taken ? slot->value : missing;
  }
  return 0;
}

int32_t acme_table_free(IngotCall* call) {
  free(call->state);
  return 0;
}
