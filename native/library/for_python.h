/* What the Python extension needs of the library besides glinfer.h. cffi reads this file too. */
#ifndef GI_FOR_PYTHON_H
#define GI_FOR_PYTHON_H

#include "../engine.h"
#include "../glinfer.h"

/* As glinfer_start_loading_file, in a context that outlives the loader and the model. With no thread, each poll does a
 * part of the work. */
glinfer_status gi_start_loading_in(gi_context *context, const char *path, int uses_thread, glinfer_loader **loader,
                                   glinfer_error *error);
const gi_plan *gi_selected_plan(const glinfer_model *model);

#endif
