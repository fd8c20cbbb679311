#include "import/import.h"

const registration IMPORT_REGISTRATIONS[] = {{0}};
