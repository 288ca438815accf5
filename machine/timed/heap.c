/*
 * malloc, in outline as glibc's: a thread keeps a few freed blocks of each small size, and the rest
 * go back to the arena of the thread that made them, by locked instructions on that arena's line.
 * Blocks are packed as there, so that neighbours share the same lines.
 */
#include "machine/runtime.h"

#include <stdlib.h>

enum {
    HEADER_BYTES = 8, /* holds the block's number */
    GRAIN_BYTES = 16,
    LEAST_CHUNK = 32,
    FAST_CHUNK = 128,    /* up to this, a free takes one locked instruction and not two */
    CACHED_CHUNK = 1040, /* up to this, a thread keeps CACHE_DEPTH */
    CACHE_DEPTH = 7,
    SMALL_BINS = CACHED_CHUNK / GRAIN_BYTES + 1,
    LARGE_BINS = 31, /* by a hash of the size */
    BIN_SEARCH = 8,  /* blocks that are looked at for one of the right size and alignment */
    PAGE_BYTES = 4096,
    GROWTH_BYTES = 32 * PAGE_BYTES,
    EARLIER_BYTES = 1 << 24, /* far more than is allocated before a trial */
    STEPS_OF_A_CALL = 24,
};

typedef struct block {
    uintptr_t start, made_at;
    size_t size, chunk;
    uint32_t following; /* in memory */
    uint32_t next_free;
    uint16_t arena;
    bool live, thread_local_data;
} block;

static struct arena {
    uintptr_t line, top, end;
    uint32_t last;
    uint32_t bins[SMALL_BINS + LARGE_BINS], cached[SMALL_BINS];
    uint8_t cached_count[SMALL_BINS];
} arenas[VM_MAX_THREADS];

static block *blocks; /* from 1 */
static uint32_t block_count;
static uint32_t first_in_page[VM_HEAP_BYTES / PAGE_BYTES];
static size_t used;

static uintptr_t heap_start(void)
{
    return vm_hot.memory + VM_HEAP_OFFSET;
}

static uintptr_t round_up(uintptr_t number, size_t unit)
{
    return (number + unit - 1) & ~(unit - 1);
}

static size_t bin_of(size_t chunk)
{
    return chunk <= CACHED_CHUNK ? chunk / GRAIN_BYTES
                                 : SMALL_BINS + chunk / GRAIN_BYTES % LARGE_BINS;
}

static _Noreturn void run_out(uintptr_t code)
{
    vm_fail(VM_CANNOT_EXPLORE, "more than %zu GiB of memory, at %s", VM_HEAP_BYTES >> 30,
            vm_name_code(code).text);
}

static void grow(struct arena *arena, size_t least, uintptr_t code)
{
    size_t bytes = round_up(least + (size_t)2 * VM_LINE_BYTES, GROWTH_BYTES);
    if (bytes > VM_HEAP_BYTES - used)
        run_out(code);
    arena->top = heap_start() + used;
    arena->end = arena->top + bytes;
    used += bytes;
    if (!arena->line) {
        arena->line = arena->top;
        arena->top += (size_t)2 * VM_LINE_BYTES;
    }
}

void vm_renew_heap(void)
{
    arenas[0] = (struct arena){0};
    used = round_up(used + 1, EARLIER_BYTES);
}

static uint32_t carve(size_t chunk, size_t alignment, uintptr_t code)
{
    struct arena *arena = &arenas[vm_current->id];
    if (round_up(arena->top + HEADER_BYTES, alignment) + chunk > arena->end)
        grow(arena, chunk + alignment, code);
    uintptr_t start = round_up(arena->top + HEADER_BYTES, alignment);
    arena->top = start + chunk - HEADER_BYTES;

    uint32_t number = ++block_count;
    if (!(number & (number - 1)) &&
        !(blocks = reallocarray(blocks, 2 * (size_t)number, sizeof *blocks)))
        run_out(code);
    blocks[number] = (block){.start = start, .chunk = chunk, .arena = (uint16_t)vm_current->id};
    blocks[arena->last].following = number;
    arena->last = number;
    ((uint32_t *)start)[-1] = number;
    for (size_t page = (start - heap_start()) / PAGE_BYTES;
         page <= (arena->top - 1 - heap_start()) / PAGE_BYTES; page++)
        if (!first_in_page[page])
            first_in_page[page] = number;
    return number;
}

static uint32_t take_from(uint32_t *link, size_t chunk, size_t alignment)
{
    for (unsigned tried = 0; *link && tried < BIN_SEARCH;
         tried++, link = &blocks[*link].next_free) {
        uint32_t number = *link;
        if (blocks[number].chunk == chunk && blocks[number].start % alignment == 0) {
            *link = blocks[number].next_free;
            return number;
        }
    }
    return 0;
}

static void put_in(uint32_t *list, uint32_t number)
{
    blocks[number].next_free = *list;
    *list = number;
}

static void use_arena(const struct arena *arena, unsigned locked_instructions, uintptr_t code)
{
    while (arena->line && locked_instructions--)
        vm_access(arena->line, sizeof(int), VM_LOCKED, code);
}

void *vm_allocate(size_t size, size_t alignment, bool zeroed, uintptr_t code)
{
    if (size > (size_t)1 << 46 || alignment > (size_t)1 << 46)
        return NULL;
    struct arena *arena = &arenas[vm_current->id];
    size_t chunk = round_up(size + HEADER_BYTES, GRAIN_BYTES);
    chunk = chunk < LEAST_CHUNK ? LEAST_CHUNK : chunk;
    alignment = alignment < GRAIN_BYTES ? GRAIN_BYTES : alignment;
    size_t bin = bin_of(chunk);
    vm_hot.steps_left -= STEPS_OF_A_CALL;

    uint32_t number = bin < SMALL_BINS ? take_from(&arena->cached[bin], chunk, alignment) : 0;
    if (number) {
        arena->cached_count[bin]--;
    } else {
        use_arena(arena, 2, code);
        number = take_from(&arena->bins[bin], chunk, alignment);
        for (uint32_t more; number && bin < SMALL_BINS && arena->cached_count[bin] < CACHE_DEPTH &&
                            (more = take_from(&arena->bins[bin], chunk, alignment));) {
            put_in(&arena->cached[bin], more);
            arena->cached_count[bin]++;
            vm_access(blocks[more].start, sizeof(void *), VM_WRITES, code);
        }
    }
    bool is_fresh = !number;
    if (is_fresh)
        number = carve(chunk, alignment, code);
    block *made = &blocks[number];
    made->live = true;
    made->size = size;
    made->made_at = code;
    void *memory = (void *)made->start;
    /* The link to the next free block is there. */
    vm_access((uintptr_t)memory, zeroed && !is_fresh ? size : sizeof(void *), VM_WRITES, code);
    return zeroed && !is_fresh ? memset(memory, 0, size) : memory;
}

static uint32_t live_block_at(const void *memory)
{
    uintptr_t offset = (uintptr_t)memory - heap_start();
    uint32_t number = offset >= GRAIN_BYTES && offset < used && offset % GRAIN_BYTES == 0
                          ? ((const uint32_t *)memory)[-1]
                          : 0;
    return number && number <= block_count && blocks[number].start == (uintptr_t)memory &&
                   blocks[number].live
               ? number
               : 0;
}

static uint32_t need_live_block_at(const void *memory, uintptr_t code)
{
    uint32_t number = live_block_at(memory);
    if (!number)
        vm_fail("crash", "thread %u frees what is no live block, at %s", vm_current->id,
                vm_name_code(code).text);
    return number;
}

void vm_free(void *memory, uintptr_t code)
{
    if (!memory)
        return;
    uint32_t number = need_live_block_at(memory, code);
    struct arena *own = &arenas[vm_current->id], *home = &arenas[blocks[number].arena];
    size_t chunk = blocks[number].chunk, bin = bin_of(chunk);
    blocks[number].live = false;
    vm_hot.steps_left -= STEPS_OF_A_CALL;
    vm_access((uintptr_t)memory, sizeof(void *), VM_WRITES, code);
    if (bin < SMALL_BINS && own->cached_count[bin] < CACHE_DEPTH) {
        put_in(&own->cached[bin], number);
        own->cached_count[bin]++;
    } else {
        use_arena(home, chunk <= FAST_CHUNK ? 1 : 2, code);
        put_in(&home->bins[bin], number);
    }
}

size_t vm_allocated_size(const void *memory, uintptr_t code)
{
    uint32_t number = need_live_block_at(memory, code);
    return blocks[number].size;
}

bool vm_is_block(const void *memory, size_t size)
{
    uint32_t number = live_block_at(memory);
    return number && blocks[number].size == size;
}

bool vm_is_of_host(const void *memory, uintptr_t code)
{
    (void)code;
    return memory && (uintptr_t)memory - vm_hot.memory >= VM_MEMORY_BYTES;
}

/* The real ones are there before the thread is, so this takes no time. */
void *vm_take_thread_locals(size_t size, size_t alignment)
{
    size_t chunk = round_up(size, VM_LINE_BYTES) + HEADER_BYTES;
    uint32_t number = carve(chunk, alignment < VM_LINE_BYTES ? VM_LINE_BYTES : alignment, 0);
    blocks[number].thread_local_data = true;
    blocks[number].size = size;
    return (void *)blocks[number].start;
}

vm_origin vm_origin_in_heap(uintptr_t address)
{
    uint32_t number = first_in_page[(address - heap_start()) / PAGE_BYTES];
    for (; number && blocks[number].start <= address; number = blocks[number].following) {
        const block *found = &blocks[number];
        if (address < found->start + found->chunk)
            return (vm_origin){found->thread_local_data ? VM_IN_THREAD_LOCAL : VM_IN_HEAP,
                               found->made_at, found->size,
                               (int64_t)(address - address % VM_LINE_BYTES - found->start)};
    }
    return (vm_origin){.memory = VM_IN_HEAP}; /* an arena's own line */
}
