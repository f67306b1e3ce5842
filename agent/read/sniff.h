/* Telling logs from what else lies among them. Pure. In doubt it says text, since passing over loses. */
#pragma once

#include "common/bytes.h"

#define SNIFF_LEN (4 * KIB)

/* Names the format of a file that starts with these bytes, if it is a known one that is not text. */
const char *sniff_format(struct span start);

/* Whether a sample of a file in a single-byte or UTF-8 encoding is binary data. */
bool sniff_binary(struct span sample);

/* Whether a sample has some lines of plain text in it. */
bool sniff_has_lines(struct span sample);
