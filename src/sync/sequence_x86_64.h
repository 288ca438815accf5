/* sequence.h on x86-64. The descriptor's layout and the signature are Linux's and glibc's. */
#include <emmintrin.h>

#define LFX_HAS_SEQUENCES 1

/* From the thread pointer to the word in which a thread names its current sequence. */
extern ptrdiff_t lfx_sequence_offset __attribute__((visibility("hidden")));

/* Label 1 starts the sequence and 2 follows its commit. The zero flag is set if it got that far. */
#define LFX_SEQUENCE(body)                                                                         \
    ".pushsection __rseq_cs, \"aw\"\n"                                                             \
    "   .balign 32\n"                                                                              \
    "3: .long 0, 0\n"                                                                              \
    "   .quad 1f, 2f - 1f, 4f\n"                                                                   \
    ".popsection\n"                                                                                \
    "   leaq 3b(%%rip), %[scratch]\n"                                                              \
    "   movq %[scratch], %%fs:(%[offset])\n"                                                       \
    "1: cmpq %[token], %[permit]\n"                                                                \
    "   jne 2f\n" body "\n"                                                                        \
    "2:\n"                                                                                         \
    ".pushsection __rseq_failure, \"ax\"\n"                                                        \
    "   .byte 0x0f, 0xb9, 0x3d\n" /* makes the signature an instruction that traps */              \
    "   .long 0x53053053\n"                                                                        \
    "4: testq %%rsp, %%rsp\n"                                                                      \
    "   jmp 2b\n"                                                                                  \
    ".popsection\n"
#define LFX_SEQUENCE_INPUTS                                                                        \
    [offset] "r"(lfx_sequence_offset), [token] "r"(token), [permit] "m"(permit->word)
#define LFX_IF_GATE_IS_HELD "cmpb %[held], %[gate]\n jne 2f\n"
#define LFX_GATE_INPUTS [held] "i"(LFX_HELD), [gate] "m"(gate->word)

/*
 * A release store, which with AVX is never torn. It also needs `gate` to be held, by anyone.
 * Whether or not it commits, it first points `*next` at the following slot.
 */
static LFX_INLINE bool lfx_sequence_store_item(const lfx_permit *permit, uint64_t token,
                                               const lfx_permit *gate, lfx_item **next,
                                               lfx_item *slot, lfx_item item)
{
    bool committed;
    uintptr_t scratch;
    __m128i whole = _mm_set_epi64x((long long)(uintptr_t)item.arg, (long long)(uintptr_t)item.fn);
    __asm__ volatile("leaq 16(%[slot]), %[scratch]\n movq %[scratch], %[next]\n" LFX_SEQUENCE(
                         LFX_IF_GATE_IS_HELD "movdqa %[whole], (%[slot])")
                     : "=@ccz"(committed), [scratch] "=&r"(scratch), [next] "=m"(*next)
                     : LFX_SEQUENCE_INPUTS, LFX_GATE_INPUTS, [slot] "r"(slot), [whole] "x"(whole)
                     : "memory");
    return committed;
}

/* The same for a cursor. */
static LFX_INLINE bool lfx_sequence_store_cursor(const lfx_permit *permit, uint64_t token,
                                                 const lfx_permit *gate, lfx_item **cursor,
                                                 lfx_item *value)
{
    bool committed;
    uintptr_t scratch;
    __asm__ volatile(LFX_SEQUENCE(LFX_IF_GATE_IS_HELD "movq %[value], %[cursor]")
                     : "=@ccz"(committed), [scratch] "=&r"(scratch), [cursor] "+m"(*cursor)
                     : LFX_SEQUENCE_INPUTS, LFX_GATE_INPUTS, [value] "r"(value)
                     : "memory");
    return committed;
}

/* This and the rest are seq_cst. It fills an empty slot. */
static LFX_INLINE bool lfx_sequence_fill(const lfx_permit *permit, uint64_t token, lfx_item *slot,
                                         lfx_item item)
{
    bool committed;
    uintptr_t scratch, low = 0, high = 0;
    __asm__ volatile(LFX_SEQUENCE("lock cmpxchg16b %[slot]")
                     : "=@ccz"(committed), [scratch] "=&r"(scratch), [slot] "+m"(*slot), "+a"(low),
                       "+d"(high)
                     : LFX_SEQUENCE_INPUTS, "b"(item.fn), "c"(item.arg)
                     : "memory");
    return committed;
}

static LFX_INLINE bool lfx_sequence_cas(const lfx_permit *permit, uint64_t token, lfx_item **cursor,
                                        lfx_item *expected, lfx_item *desired)
{
    bool committed;
    uintptr_t scratch;
    __asm__ volatile(LFX_SEQUENCE("lock cmpxchgq %[desired], %[cursor]")
                     : "=@ccz"(committed), [scratch] "=&r"(scratch), [cursor] "+m"(*cursor),
                       "+a"(expected)
                     : LFX_SEQUENCE_INPUTS, [desired] "r"(desired)
                     : "memory");
    return committed;
}

/* Moves a cursor on by one slot, and returns what it was. */
static LFX_INLINE lfx_item *lfx_sequence_advance(const lfx_permit *permit, uint64_t token,
                                                 lfx_item **cursor)
{
    uintptr_t scratch, value = sizeof(lfx_item); /* no slot has this address */
    __asm__ volatile(LFX_SEQUENCE("lock xaddq %[value], %[cursor]")
                     : [scratch] "=&r"(scratch), [cursor] "+m"(*cursor), [value] "+&r"(value)
                     : LFX_SEQUENCE_INPUTS
                     : "memory", "cc");
    return value == sizeof(lfx_item) ? NULL : (lfx_item *)value;
}
