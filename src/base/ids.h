/* An id allocator that hands out the lowest free id. It starts zeroed, and has no lock. */
#ifndef LFX_BASE_IDS_H
#define LFX_BASE_IDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LFX_IDS_PER_WORD = 64 };

typedef struct lfx_id_allocator {
    uint64_t *in_use; /* a bit for each id */
    size_t words;
    size_t full_words; /* no word below this has a free id, so a search starts here */
} lfx_id_allocator;

/* False if memory is out. */
bool lfx_id_take(lfx_id_allocator *ids, unsigned *id);
void lfx_id_release(lfx_id_allocator *ids, unsigned id);
void lfx_id_allocator_destroy(lfx_id_allocator *ids);

/* For invariants. The allocator cannot check a release itself: a user may detach a port twice. */
static inline bool lfx_id_is_taken(const lfx_id_allocator *ids, unsigned id)
{
    size_t word = id / LFX_IDS_PER_WORD;
    return word < ids->words && (ids->in_use[word] >> id % LFX_IDS_PER_WORD & 1);
}

static inline bool lfx_ids_all_free(const lfx_id_allocator *ids)
{
    uint64_t taken = 0;
    for (size_t word = 0; word < ids->words; word++)
        taken |= ids->in_use[word];
    return !taken;
}

#endif
