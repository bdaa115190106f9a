//go:build linux && (amd64 || arm64)

package goheap_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/addrspace"
	"github.com/leakhunt/leakhunt/internal/read/goheap"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// shapedPaths returns the paths of the holders with at least the zoo's number of members.
func shapedPaths(nodes []*snapshot.Holder, above []snapshot.Step, into map[*snapshot.Holder][]snapshot.Step) {
	for _, h := range nodes {
		path := append(slices.Clip(above), h.Step)
		if h.Shape != nil && h.Shape.Length >= members && h.Shape.Kind != snapshot.ShapeBytes {
			into[h] = path
		}
		shapedPaths(h.Children, path, into)
	}
}

func focusOn(path []snapshot.Step) snapshot.Focus {
	holder := len(path) - 1
	for holder > 0 && path[holder].Name == "" {
		holder--
	}
	return snapshot.Focus{Path: path, Holder: holder}
}

func wordAt(t *testing.T, image goheap.Image, addr uint64) int64 {
	t.Helper()
	var word [8]byte
	_, err := image.Read([]addrspace.Chunk{{Addr: addr, Data: word[:]}})
	must(t, err)
	return int64(binary.LittleEndian.Uint64(word[:]))
}

func TestAFocusLeadsToTheCollectionsThatItsHolderMeasured(t *testing.T) {
	for _, b := range builds() {
		t.Run(b.String(), func(t *testing.T) {
			zoo := b.start(t)
			reader, err := goheap.NewReader(zoo.image)
			must(t, err)
			find := func(foci ...snapshot.Focus) []locate.Found {
				options := exact
				options.Focus = foci
				heap, err := reader.Read(t.Context(), options)
				must(t, err)
				return heap.Found()
			}
			if found := find(); len(found) > 0 {
				t.Errorf("without a focus, %d collections were looked for", len(found))
			}
			first, err := reader.Snapshot(t.Context(), exact)
			must(t, err)
			paths := map[*snapshot.Holder][]snapshot.Step{}
			shapedPaths(first.Graph.Holders, nil, paths)
			checked := 0
			for h, path := range paths {
				if path[0].Kind == snapshot.StepRuntime || !slices.ContainsFunc(path, isOfTheZoo) {
					continue
				}
				checked++
				whole, moved := focusOn(path), focusOn(slices.Insert(slices.Clone(path), 0, snapshot.Step{Kind: snapshot.StepGlobal, Name: "gone"}))
				for _, found := range find(whole, moved) {
					checkFound(t, zoo.image, h, found)
				}
			}
			if checked < 25 {
				t.Errorf("only %d collections were checked", checked)
			}
		})
	}
}

func isOfTheZoo(s snapshot.Step) bool {
	return len(s.String()) > 5 && s.String()[:5] == "main."
}

func checkFound(t *testing.T, image goheap.Image, h *snapshot.Holder, found locate.Found) {
	t.Helper()
	path := found.Focus.Path
	if len(found.Instances) == 0 || found.Length < h.Shape.Length || found.Instances[0].Kind != h.Shape.Kind {
		t.Errorf("%v: found %d members in %d collections, want %+v", path, found.Length, found.Count, *h.Shape)
		return
	}
	in := found.Instances[0]
	if in.LengthAddress != 0 && wordAt(t, image, in.LengthAddress) != in.Length {
		t.Errorf("%v: the length word holds %d, want %d", path, wordAt(t, image, in.LengthAddress), in.Length)
	}
	if h.Owner == "main.carousel" && in.LengthAddress == 0 {
		t.Errorf("%v: the ring's counter is not its length word", path)
	}
	if h.Owner != "main.zoo" {
		return
	}
	if found.Count != 1 {
		t.Errorf("%v: found %d collections, want 1", path, found.Count)
	}
	hop := in.Hops[0]
	field, _ := hop.Owner.Field(h.Name)
	if hop.Step != h.Step || field.Offset != hop.Offset || hop.Address != hop.OwnerAddress+hop.Offset || hop.Type != field.Type {
		t.Errorf("%v: hop = %+v, want the field %+v", path, hop, field)
	}
	hasNoWord := slices.Contains([]string{"shared", "ring", "chain", "wrapped", "pool"}, h.Name)
	if (in.LengthAddress == 0) != hasNoWord {
		t.Errorf("%v: the length lies at %#x", path, in.LengthAddress)
	}
}

func TestAPanicInReadingCodeLeavesTheGraphAndANote(t *testing.T) {
	reader, err := goheap.NewReader(builds()[0].start(t).image)
	must(t, err)
	first, err := reader.Snapshot(t.Context(), exact)
	must(t, err)
	paths := map[*snapshot.Holder][]snapshot.Step{}
	shapedPaths(first.Graph.Holders, nil, paths)
	options := exact
	for h, path := range paths {
		if h.Owner == "main.zoo" && h.Name == "ring" {
			options.Focus = []snapshot.Focus{focusOn(path)}
		}
	}
	whole, err := reader.Snapshot(t.Context(), options)
	must(t, err)
	if len(whole.Graph.Mechanisms) != 1 || hasNote(whole, "code-unread") {
		t.Fatalf("without a panic: %d mechanisms, and the notes %v", len(whole.Graph.Mechanisms), whole.Notes)
	}

	reader.BreakCodeReaders()
	broken, err := reader.Snapshot(t.Context(), options)
	must(t, err)
	if len(broken.Graph.Holders) == 0 || len(broken.Graph.Mechanisms) > 0 {
		t.Errorf("got %d holders and %d mechanisms", len(broken.Graph.Holders), len(broken.Graph.Mechanisms))
	}
	for _, subject := range []string{"the code that changes main.zoo.ring", "the timers and goroutines"} {
		if !slices.ContainsFunc(broken.Notes, func(n snapshot.Note) bool {
			return n.Code == "code-unread" && strings.HasPrefix(n.Message, subject) && strings.Contains(n.Message, "nil pointer")
		}) {
			t.Errorf("no note gives the panic for %s: %v", subject, broken.Notes)
		}
	}
}
