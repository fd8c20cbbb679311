#ifndef TREE_TREE_H
#define TREE_TREE_H

#include "base/connection.h"

extern const registration TREE_REGISTRATIONS[];

#endif
