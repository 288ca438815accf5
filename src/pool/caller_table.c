#include "pool/caller_table.h"

#include "pool/caller.h"

enum { RECORDS_IN_ONLY_BUCKET = 4 };

/* Fibonacci hashing (Knuth, TAOCP 6.4): the high half of the product depends on every low bit. */
static uint32_t hash_of(const lfx_pool *pool)
{
    return (uint32_t)((uintptr_t)pool / LFX_LINE * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static lfx_caller **bucket_for(const lfx_caller_table *table, uint32_t hash)
{
    return &table->buckets[(uint64_t)hash * table->bucket_count >> 32];
}

static void link_record(lfx_caller_table *table, lfx_caller *caller)
{
    lfx_caller **bucket = bucket_for(table, caller->pool_hash);
    caller->next_in_bucket = *bucket;
    *bucket = caller;
}

static void resize(lfx_caller_table *table, size_t count)
{
    lfx_caller **old = table->buckets;
    size_t old_count = table->bucket_count;
    lfx_caller **buckets = count == 1 ? &table->only_bucket : calloc(count, sizeof(lfx_caller *));
    if (!buckets)
        return;
    table->buckets = buckets;
    table->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        while (old[i]) {
            lfx_caller *caller = old[i];
            old[i] = caller->next_in_bucket;
            link_record(table, caller);
        }
    }
    if (old != &table->only_bucket)
        free(old);
}

lfx_caller_table *lfx_caller_table_create(void)
{
    lfx_caller_table *table = malloc(sizeof *table);
    if (table)
        *table = (lfx_caller_table){.buckets = &table->only_bucket, .bucket_count = 1};
    return table;
}

void lfx_caller_table_add(lfx_caller_table *table, lfx_caller *caller, const lfx_pool *pool)
{
    caller->pool_hash = hash_of(pool);
    link_record(table, caller);
    if (++table->records > RECORDS_IN_ONLY_BUCKET && table->records > table->bucket_count)
        resize(table, 2 * table->records);
}

void lfx_caller_table_remove(lfx_caller_table *table, lfx_caller *caller)
{
    lfx_caller **link = bucket_for(table, caller->pool_hash);
    while (*link != caller)
        link = &(*link)->next_in_bucket;
    *link = caller->next_in_bucket;
    bool few = --table->records <= RECORDS_IN_ONLY_BUCKET / 2;
    if (table->bucket_count > 1 && (few || table->records < table->bucket_count / 8))
        resize(table, few ? 1 : 2 * table->records);
}

lfx_caller *lfx_caller_table_find(const lfx_caller_table *table, const lfx_pool *pool)
{
    lfx_caller *caller = *bucket_for(table, hash_of(pool));
    while (caller && atomic_load(&caller->pool) != pool)
        caller = caller->next_in_bucket;
    return caller;
}
