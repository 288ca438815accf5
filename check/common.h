/* What lfx-check and lfx-explore both define. */
#ifndef CHECK_COMMON_H
#define CHECK_COMMON_H

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_CHECK_FAILED = 1, EXIT_USAGE = 2 };

#endif
