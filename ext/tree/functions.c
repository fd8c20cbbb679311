#include "tree/tree.h"

const registration TREE_REGISTRATIONS[] = {{0}};
