// build: gcc -O2 -g -pthread
// What caller.c calls. NAME lets two builds differ in nothing but a name.
#include "check.h"

#ifndef NAME
#define NAME library_spin
#endif
#define SPINNER_NAMED(name) SPINNER(name)

SPINNER_NAMED(NAME);

void library_entry(long rounds) { NAME(rounds); }
