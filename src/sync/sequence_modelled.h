/* sequence.h on the virtual machine, which lets other threads run between comparison and commit. */
#define LFX_HAS_SEQUENCES 1

/* machine/standins/sequences.c. A commit is false if membarrier has come since the beginning. */
LFX_API void lfx_vm_begin_sequence(void);
LFX_API bool lfx_vm_commit_store(void *at, size_t size, lfx_double_word value);
LFX_API bool lfx_vm_commit_cas(void *at, size_t size, lfx_double_word expected,
                               lfx_double_word desired);
LFX_API void *lfx_vm_commit_add(void *at, size_t amount);

static LFX_INLINE bool lfx_sequence_begin(const lfx_permit *permit, uint64_t token)
{
    lfx_vm_begin_sequence();
    return lfx_permit_read(permit) == token;
}

static LFX_INLINE bool lfx_sequence_passes(const lfx_permit *permit, const lfx_permit *gate)
{
    return gate == permit || lfx_permit_state(lfx_permit_read(gate)) == LFX_HELD;
}

static LFX_INLINE bool lfx_sequence_store_item(const lfx_permit *permit, uint64_t token,
                                               const lfx_permit *gate, lfx_item **next,
                                               lfx_item *slot, lfx_item item)
{
    *next = slot + 1;
    return lfx_sequence_begin(permit, token) && lfx_sequence_passes(permit, gate) &&
           lfx_vm_commit_store(slot, sizeof *slot, (lfx_whole_item){item}.whole);
}

static LFX_INLINE bool lfx_sequence_store_cursor(const lfx_permit *permit, uint64_t token,
                                                 const lfx_permit *gate, lfx_item **cursor,
                                                 lfx_item *value)
{
    return lfx_sequence_begin(permit, token) && lfx_sequence_passes(permit, gate) &&
           lfx_vm_commit_store(cursor, sizeof(void *), (uintptr_t)value);
}

static LFX_INLINE bool lfx_sequence_fill(const lfx_permit *permit, uint64_t token, lfx_item *slot,
                                         lfx_item item)
{
    return lfx_sequence_begin(permit, token) &&
           lfx_vm_commit_cas(slot, sizeof *slot, 0, (lfx_whole_item){item}.whole);
}

static LFX_INLINE bool lfx_sequence_cas(const lfx_permit *permit, uint64_t token, lfx_item **cursor,
                                        lfx_item *expected, lfx_item *desired)
{
    return lfx_sequence_begin(permit, token) &&
           lfx_vm_commit_cas(cursor, sizeof(void *), (uintptr_t)expected, (uintptr_t)desired);
}

static LFX_INLINE lfx_item *lfx_sequence_advance(const lfx_permit *permit, uint64_t token,
                                                 lfx_item **cursor)
{
    return lfx_sequence_begin(permit, token) ? lfx_vm_commit_add(cursor, sizeof(lfx_item)) : NULL;
}
