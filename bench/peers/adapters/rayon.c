/* What is listed where the crate in rayon/ was not built. A test holds the two together. */
#include <lfx/bench.h>

const lfx_executor rayon_executor = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_executor),
    .name = "rayon",
    .summary = "Rust's Rayon: ThreadPool::spawn",
    .method = "A fork is `join`, by halves. Built with LTO, one codegen unit and `panic=abort`.",
    .order = LFX_ORDER_RELAXED,
    .progress = LFX_BLOCKING,
    .flags = LFX_EXECUTOR_UNBOUNDED,
    .package = "librust-rayon-dev",
};
