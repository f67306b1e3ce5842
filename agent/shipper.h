/* The agent's one event loop: it joins the tracker to the producer, and answers signals and `status`. */
#pragma once

#include "agent/track/tracker.h"

struct shipment {
    const char *config_path;
    enum tracker_mode mode;
    const char *resend_path; /* absolute; for TRACK_RESEND */
    bool summary_as_json;
};

/* Runs until it is stopped or finished, and returns the exit status. */
int shipper_run(const struct shipment *shipment);
