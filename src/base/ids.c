#include "base/ids.h"

#include <stdlib.h>
#include <string.h>

static bool grow(lfx_id_allocator *ids)
{
    size_t words = 2 * ids->words + 1;
    uint64_t *grown = reallocarray(ids->in_use, words, sizeof *grown);
    if (!grown)
        return false;
    memset(grown + ids->words, 0, (words - ids->words) * sizeof *grown);
    ids->in_use = grown;
    ids->words = words;
    return true;
}

bool lfx_id_take(lfx_id_allocator *ids, unsigned *id)
{
    while (ids->full_words < ids->words && ids->in_use[ids->full_words] == UINT64_MAX)
        ids->full_words++;
    if (ids->full_words == ids->words && !grow(ids))
        return false;
    uint64_t *word = &ids->in_use[ids->full_words];
    unsigned bit = (unsigned)__builtin_ctzll(~*word);
    *word |= UINT64_C(1) << bit;
    *id = (unsigned)ids->full_words * LFX_IDS_PER_WORD + bit;
    return true;
}

void lfx_id_release(lfx_id_allocator *ids, unsigned id)
{
    size_t word = id / LFX_IDS_PER_WORD;
    ids->in_use[word] &= ~(UINT64_C(1) << id % LFX_IDS_PER_WORD);
    if (word < ids->full_words)
        ids->full_words = word;
}

void lfx_id_allocator_destroy(lfx_id_allocator *ids)
{
    free(ids->in_use);
}
