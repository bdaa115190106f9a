// Each label is printed through a C memory stream, whose buffer must be freed
// after the stream is closed and is not. The twin frees it.
package main

/*
#include <stdio.h>
#include <stdlib.h>

static char *label(int serial) {
	char *text;
	size_t size;
	FILE *f = open_memstream(&text, &size);
	if (f == NULL) abort();
	fprintf(f, "%16000d", serial);
	fclose(f);
	return text;
}
*/
import "C"

import (
	"unsafe"

	"fieldcases/harness"
)

var inked int

func emboss(n int) {
	text := C.label(C.int(n))
	inked += len(C.GoString(text))
	if harness.Fixed {
		C.free(unsafe.Pointer(text))
	}
}

func main() {
	harness.Init()
	harness.Run(200, emboss)
}
