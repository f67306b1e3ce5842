/* Halving a block that Kafka refuses for its size. No I/O. The halves cover what the whole covered. */
#pragma once

#include "common/block.h"

/* Halves between events; the halves borrow from `whole`. False if there is only one event. */
MUST_CHECK bool split_between_events(const struct block *whole, struct block halves[2]);

/* Halves a block's only event into pieces flagged EVENT_SPLIT, whose bytes go into `storage`. The cut depends
 * on the event alone, so a piece sent again keeps its id. False if the event is too short to be the problem.
 */
MUST_CHECK bool split_event(const struct block *whole, struct block halves[2], struct buf storage[2]);
