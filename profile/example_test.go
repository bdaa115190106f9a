package profile_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/leakhunt/leakhunt/profile"
)

func ExampleRead() {
	const saved = `heap profile: 2: 4096 [2: 4096] @ heap/2
2: 4096 [2: 4096] @ 0x4a1
#	0x4a0	main.remember+0x20	/src/main.go:12
`
	s, err := profile.Read(strings.NewReader(saved), "heap.txt", profile.Limits{})
	if err != nil {
		log.Fatal(err)
	}
	for _, site := range s.Heap.Sites {
		fmt.Println(site.Stack[0].Function, site.Bytes)
	}
	// Output: main.remember 4096
}

func ExampleOpen() {
	snapshots, err := profile.Open("../testdata/capture-format-1", profile.Limits{})
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range snapshots {
		fmt.Println(s.Time.Format("15:04:05"), s.Graph.ReachableBytes>>20, "MiB")
	}
	// Output:
	// 15:04:15 8 MiB
	// 15:04:25 16 MiB
	// 15:04:35 24 MiB
}

func ExampleCreate() {
	dir, err := os.MkdirTemp("", "capture")
	if err != nil {
		log.Fatal(err)
	}
	w, err := profile.Create(dir)
	if err != nil {
		log.Fatal(err)
	}
	err = w.Add(&profile.Snapshot{Memory: profile.Memory{RSSBytes: 64 << 20}})
	if err := errors.Join(err, w.Close()); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	snapshots, err := profile.Open(dir, profile.Limits{})
	fmt.Println(len(snapshots), err)
	// Output: 1 <nil>
}
