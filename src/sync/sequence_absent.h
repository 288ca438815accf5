/*
 * sequence.h where lfx has no restartable sequences: on Arm, and under ThreadSanitizer, which
 * cannot see assembly. No permit is ever taken there, so none needs to be compared.
 */
#define LFX_HAS_SEQUENCES 0

static LFX_INLINE bool lfx_sequence_store_item(const lfx_permit *permit, uint64_t token,
                                               const lfx_permit *gate, lfx_item **next,
                                               lfx_item *slot, lfx_item item)
{
    (void)permit, (void)token, (void)gate, (void)next, (void)slot, (void)item;
    return false;
}

static LFX_INLINE bool lfx_sequence_store_cursor(const lfx_permit *permit, uint64_t token,
                                                 const lfx_permit *gate, lfx_item **cursor,
                                                 lfx_item *value)
{
    (void)permit, (void)token, (void)gate, (void)cursor, (void)value;
    return false;
}

static LFX_INLINE bool lfx_sequence_fill(const lfx_permit *permit, uint64_t token, lfx_item *slot,
                                         lfx_item item)
{
    (void)permit, (void)token;
    return __sync_bool_compare_and_swap((lfx_double_word *)slot, 0, (lfx_whole_item){item}.whole);
}

static LFX_INLINE bool lfx_sequence_cas(const lfx_permit *permit, uint64_t token, lfx_item **cursor,
                                        lfx_item *expected, lfx_item *desired)
{
    (void)permit, (void)token;
    return __atomic_compare_exchange_n(cursor, &expected, desired, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

static LFX_INLINE lfx_item *lfx_sequence_advance(const lfx_permit *permit, uint64_t token,
                                                 lfx_item **cursor)
{
    (void)permit, (void)token;
    return __atomic_fetch_add(cursor, sizeof(lfx_item), __ATOMIC_SEQ_CST);
}
