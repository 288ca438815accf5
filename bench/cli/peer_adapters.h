/*
 * The peers of bench/peers/adapters/. `builtin_peers` has only their outlines, which have no code.
 * Each is a plug-in that the build made, and no process measures with it loaded but its own.
 */
#ifndef BENCH_PEER_ADAPTERS_H
#define BENCH_PEER_ADAPTERS_H

#include <lfx/bench.h>
#include <limits.h>

bool is_peer_adapter(const lfx_executor *peer);

/* False if this peer is no adapter, or was not built. */
bool peer_adapter_path(const lfx_executor *peer, char path[PATH_MAX]);

/* What runs for one of `builtin_peers`. If that is still an outline, `absence` may say why. */
const lfx_executor *load_peer(const lfx_executor *peer, lfx_message *absence);

#endif
