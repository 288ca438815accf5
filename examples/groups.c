/* Tasks that wait for tasks: a recursive sum in a group, and the same as a parallel for. */
#include <lfx/lfx.h>
#include <stdatomic.h>
#include <stdio.h>

enum { COUNT = 1000000, GRAIN = 1000 };

static lfx_pool *pool;

struct sum {
    size_t begin, end, total;
};

static int sum(void *arg)
{
    struct sum *self = arg;
    if (self->end - self->begin <= GRAIN) {
        for (size_t i = self->begin; i < self->end; i++)
            self->total += i;
        return 0;
    }
    size_t middle = self->begin + (self->end - self->begin) / 2;
    struct sum left = {self->begin, middle, 0}, right = {middle, self->end, 0};
    lfx_group group = LFX_GROUP_INIT(pool);
    lfx_group_run(&group, sum, &left);
    lfx_group_run(&group, sum, &right);
    if (lfx_group_wait(&group) != LFX_OK)
        return 1;
    self->total = left.total + right.total;
    return 0;
}

static int add_range(size_t begin, size_t end, void *total)
{
    size_t part = 0;
    for (size_t i = begin; i < end; i++)
        part += i;
    atomic_fetch_add((atomic_size_t *)total, part);
    return 0;
}

int main(void)
{
    lfx_pool_config config = lfx_fixed(4);
    if (lfx_pool_create(&config, &pool) != LFX_OK) {
        fprintf(stderr, "%s\n", lfx_config_error(&config));
        return 1;
    }
    struct sum whole = {0, COUNT, 0};
    atomic_size_t total = 0;
    bool done = sum(&whole) == 0 &&
                lfx_parallel_for(pool, 0, COUNT, GRAIN, add_range, &total, NULL) == LFX_OK;
    lfx_pool_destroy(pool);
    printf("%zu and %zu\n", whole.total, atomic_load(&total));
    return done && whole.total == (size_t)COUNT * (COUNT - 1) / 2 && total == whole.total ? 0 : 1;
}
