/* Text that means the same in every locale, for lfx-bench and lfx-check. */
#ifndef TOOLKIT_TEXT_H
#define TOOLKIT_TEXT_H

#include <jansson.h>

/*
 * Any bytes as a string, and NULL as null. A file's name need not be UTF-8, and a message may have
 * been cut inside a letter. Such a byte becomes \xNN, as does a control character other than a
 * newline, a return or a tab.
 */
json_t *text_to_json(const char *text);

/* From now on this thread reads and writes numbers as C does, whoever calls setlocale. */
void text_use_c_locale(void);

#endif
