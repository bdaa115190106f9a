// Loads the libraries that are named, has each keep 100 blocks, and waits.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **names) {
	for (int i = 1; i < count; i++) {
		void *library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
		if (!library) {
			fprintf(stderr, "%s\n", dlerror());
			return 1;
		}
		void (*keep)(int) = dlsym(library, "Keep");
		for (int j = 0; j < 100; j++)
			keep(16384);
	}
	puts("ready");
	fflush(stdout);
	return getchar();
}
