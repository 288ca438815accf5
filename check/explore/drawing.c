#include "drawing.h"

#include "options.h"

#include <string.h>

dice dice_for(const subject *tested, uint64_t seed, unsigned salt, unsigned number)
{
    return (dice){tested, scramble(scramble(seed) + ((uint64_t)salt << 32 | number))};
}

void add_allowed(const subject *tested, script *plan, unsigned client, action what)
{
    size_t most = tested->declared.max_threads;
    const action choices[] = {what, what == POLL_BULK ? POLL : OFFER, POLL, OFFER};
    for (size_t index = 0; index < COUNT(choices) && (!most || client < most); index++) {
        if (may_do(tested, client, choices[index])) {
            add_action(&plan->programs[client], choices[index]);
            return;
        }
    }
}

void write_programs(const subject *tested, script *plan, const char *text)
{
    static const char letters[] = " opOPsr!?"; /* in the order of `action` */
    for (unsigned client = 0; *text; text++) {
        if (*text == ' ')
            client++;
        else
            add_allowed(tested, plan, client, (action)(strchr(letters, *text) - letters));
    }
}

void draw_program(dice *self, script *plan, unsigned client, unsigned longest)
{
    static const action mixture[] = {OFFER, OFFER, OFFER,      OFFER,     POLL, POLL,
                                     POLL,  POLL,  OFFER_BULK, POLL_BULK, SIZE, REATTACH};
    unsigned role = roll(self, 4);
    for (unsigned left = 1 + roll(self, longest); left > 0; left--) {
        action what = role == 0 ? OFFER : role == 1 ? POLL : mixture[roll(self, COUNT(mixture))];
        if (what == SIZE && plan->size_unused)
            what = POLL;
        add_allowed(self->tested, plan, client, what);
    }
}

void draw_setting(dice *self, script *plan)
{
    static const uint32_t capacities[] = {0, 0, 0, 1, 2, 2, 3, 4};
    static const uint32_t variants[] = {OPTIONS_AS_GIVEN, OPTIONS_SMALL,    OPTIONS_SMALL,
                                        OPTIONS_SMALLEST, OPTIONS_SMALLEST, OPTIONS_WRAPPING};
    plan->capacity = capacities[roll(self, COUNT(capacities))];
    if (!(self->tested->declared.flags & LFX_QUEUE_UNBOUNDED) && !plan->capacity)
        plan->capacity = 2 + roll(self, 2);
    plan->options = variants[roll(self, COUNT(variants))];
    plan->warm_up = roll(self, 2) ? roll(self, 9) : 0;
    plan->split_warm_up = plan->warm_up && roll(self, 2);
    if (asked_capacity(self->tested, plan) != LFX_UNBOUNDED && roll(self, 3) == 0)
        plan->room = 1 + roll(self, 2);
    else
        plan->prefill = roll(self, 2) ? 1 + roll(self, 3) : 0;
    if (lfx_order_is_keyed(self->tested->declared.order) && roll(self, 4))
        plan->keys = roll(self, UINT32_MAX);
    plan->key_range = plan->keys ? roll(self, 3) : 0;
    plan->swell = roll(self, 3) == 0 ? 2 + roll(self, 2) : 0;
    plan->ordered = roll(self, 4) == 0;
    plan->reuse = roll(self, 3) == 0;
    plan->threads_unknown = roll(self, 8) == 0;
    plan->size_unused = roll(self, 8) == 0;
    plan->left_inside = roll(self, 8) == 0;
}
