/* Plays the kernel's part for rings in plain memory, and returns the events that their merge gives.
 *
 * There are RING_SCRIPT_CPUS CPUs, each with a ring for samples and one for side-band records. As
 * in the kernel, a record that does not fit is dropped, and a record of the loss is written ahead
 * of the next that does. The time of a line is the time in its record.
 *
 *   sample CPU PID [size=BYTES]    comes out as "TIME sample PID"
 *   map CPU PID [size=BYTES]       a side-band record; comes out as "TIME map PID"
 *   data-map CPU PID               a side-band record that is of no interest
 *   drain                          reads up to the time of the line, and then prints "drained"
 *
 * Losses come out as "TIME lost COUNT" and "TIME side-band-lost". A record is padded to `size` with
 * bytes that are checked when it comes out. */
#pragma once

enum { RING_SCRIPT_CPUS = 4, RING_SCRIPT_RING_SIZE = 16384 };

char *ring_script_play(const char *script);
