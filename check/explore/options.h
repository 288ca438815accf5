/* Settings of a queue that make its rare paths common. */
#ifndef EXPLORE_OPTIONS_H
#define EXPLORE_OPTIONS_H

#include "explore.h"

enum { OPTIONS_AS_GIVEN, OPTIONS_SMALL, OPTIONS_SMALLEST, OPTIONS_WRAPPING, OPTION_VARIANTS };

/*
 * Only for a queue with leases, which end with their segment. These two have longer segments, and
 * no backoff, so that a lost race leads to tickets. The first also grants a lease at once.
 */
enum { OPTIONS_LEASING = OPTION_VARIANTS, OPTIONS_CROWDED, ALL_OPTION_VARIANTS };
enum { LEASING_SEGMENT = 12 };

/* Call it once, with no program open. NULL, or why the queue refuses even the user's own. */
const char *prepare_options(const subject *tested);

/* The user's options, and after them any that the variant adds and the queue accepts. */
const char *small_options(unsigned variant);

#endif
