/* Bytes as base64, and back. */
#ifndef BASE_BASE64_H
#define BASE_BASE64_H

#include "base/text.h"

void buffer_base64(buffer *out, text bytes);
/* Appends the bytes that standard or URL-safe base64 spells; false if it is not base64. */
bool buffer_unbase64(buffer *out, text base64);

#endif
