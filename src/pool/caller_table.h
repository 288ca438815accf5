/* One thread's records, hashed by pool, so that finding one takes no longer with more pools. */
#ifndef LFX_CALLER_TABLE_H
#define LFX_CALLER_TABLE_H

#include "pool/core.h"

typedef struct lfx_caller_table {
    lfx_caller **buckets;
    size_t bucket_count, records;
    lfx_caller *only_bucket; /* serves the usual few pools, with no second allocation */
    lfx_caller *detached;    /* still in the buckets; guarded by the registry lock in caller.c */
} lfx_caller_table;

/* NULL if memory is out. Once it is empty, release it with free. */
lfx_caller_table *lfx_caller_table_create(void);

/* Only the table's own thread calls these. None fails: without memory, chains grow longer. */
void lfx_caller_table_add(lfx_caller_table *table, lfx_caller *caller, const lfx_pool *pool);
void lfx_caller_table_remove(lfx_caller_table *table, lfx_caller *caller);
lfx_caller *lfx_caller_table_find(const lfx_caller_table *table, const lfx_pool *pool);

#endif
