/* All that a user of lfx includes. */
#ifndef LFX_LFX_H
#define LFX_LFX_H

#include <lfx/backoff.h>
#include <lfx/base.h>
#include <lfx/catalog.h>
#include <lfx/channel.h>
#include <lfx/future.h>
#include <lfx/group.h>
#include <lfx/placement.h>
#include <lfx/pool.h>
#include <lfx/presets.h>
#include <lfx/queue.h>
#include <lfx/stats.h>
#include <lfx/timeline.h>
#include <lfx/wait.h>

#endif
