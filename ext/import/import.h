#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H

#include "base/connection.h"

extern const registration IMPORT_REGISTRATIONS[];

#endif
