/* An array that grows. It starts zeroed, and is kept between searches, so few of them allocate. */
#ifndef GRAPHS_FRONTIER_H
#define GRAPHS_FRONTIER_H

#include <stdbool.h>
#include <stdlib.h>

struct frontier {
    void *entries;
    size_t room;
};

/* Makes room for `count` entries of `size` bytes. False if memory ran out. */
static inline bool frontier_reserve(struct frontier *frontier, size_t count, size_t size)
{
    if (count <= frontier->room)
        return true;
    void *entries = realloc(frontier->entries, 2 * count * size);
    if (entries)
        *frontier = (struct frontier){entries, 2 * count};
    return entries != NULL;
}

#endif
