/* Plays a script of the driver's sightings to the off-CPU accounts, and returns the events that
 * come out. Sightings with the same time are one pass.
 *
 *   see TASK STATE [switches=N] [ran=TIME] [delayed=TIME] [born=TIME] [stack]
 *       The options are the scheduler's sums over the thread's life, and are 0 if left out. With
 *       `stack`, the sighting brought a stack, which comes out as "TIME stack TASK".
 *   see-nothing                                    a pass that finds no thread
 *   rename TASK     exit TASK     exec TASK        events from elsewhere, which come out unchanged
 *   flush
 *
 * Time that is charged comes out as "TIME waited TASK STATE DURATION". */
#pragma once

char *offcpu_script_play(const char *script);
