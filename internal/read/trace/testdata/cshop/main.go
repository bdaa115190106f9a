// Cshop touches native memory for each line that it reads, and then prints a line.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
#include <sys/mman.h>

enum { page = 4096, pages = 8 };

// touch uses the frame pointer's register for something else, as optimised libraries do.
__attribute__((noinline)) static void touch(volatile char *memory) {
	__asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
	for (int i = 0; i < pages; i++) memory[i * page] = 1;
}

static char *fresh(void) { return mmap(0, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

__attribute__((noinline)) char *keep_pages(void) {
	char *memory = fresh();
	touch(memory);
	return memory;
}

__attribute__((noinline)) void borrow_pages(void) {
	static char *scratch;
	if (!scratch) scratch = fresh();
	touch(scratch);
	madvise(scratch, pages * page, MADV_DONTNEED);
}
*/
import "C"

import (
	"bufio"
	"fmt"
	"os"
)

var kept [][]byte

//go:noinline
func leak() { C.keep_pages() }

//go:noinline
func borrow() { C.borrow_pages() }

//go:noinline
func fillGoHeap() {
	fresh := make([]byte, 32<<10)
	for i := range fresh {
		fresh[i] = 1
	}
	kept = append(kept, fresh)
}

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println("done") {
		leak()
		borrow()
		fillGoHeap()
	}
}
