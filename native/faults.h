/* Faults of drivers. engine.h has their bits, and docs/driver-faults.md says what each is. */
#ifndef GI_FAULTS_H
#define GI_FAULTS_H

#include "engine.h"

enum { GI_FAULT_COUNT = 8 };

/* Those that the driver is known to have, and those that GLINFER_FAULTS names. */
gi_status gi_find_faults(const char *renderer, const char *version, unsigned *faults, gi_error *error);
/* Gives the pieces of GLSL that go before a shader's source, and returns their number. */
int gi_workarounds(unsigned faults, const char *source, const char *pieces[GI_FAULT_COUNT]);

#endif
