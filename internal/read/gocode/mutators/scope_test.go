package mutators

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/gocode/codetest"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/locate"
	"github.com/leakhunt/leakhunt/internal/read/goheap/objects"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// For arm64, Go 1.22 finds element i of a slice of slices by subtracting -24*i.
func TestAPointerIsFollowedThroughAnyWayOfIndexing(t *testing.T) {
	for toolchain := range strings.FieldsSeq("local " + os.Getenv("LEAKHUNT_TOOLCHAINS")) {
		t.Setenv("GOTOOLCHAIN", toolchain)
		t.Setenv("GOROOT", "")
		codetest.ForEachProcessor(t, "testdata/shop", func(t *testing.T, binary *gobin.Binary) {
			debug, err := binary.Index(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			yard := debug.Struct("main", "yard")
			bins, _ := yard.Field("bins")
			path := []snapshot.Step{{Kind: snapshot.StepField, Owner: "main.yard", Name: "bins"}, {Kind: snapshot.StepElement}}
			found := locate.Found{Focus: snapshot.Focus{Path: path}, Instances: []locate.Instance{{
				Kind: snapshot.ShapeSlice, Type: bins.Type.Elem(),
				Hops: []locate.Hop{{Step: path[0], Owner: yard, Offset: bins.Offset, Type: bins.Type}, {Step: path[1]}},
			}}}
			adders := stacksOf(NewReader(binary, debug).study(&objects.Set{Binary: binary}, found).adders)
			if len(adders) != 1 || adders[0][0].Function != "main.(*yard).stock" {
				t.Errorf("%s: got %d adders, want the one in stock", toolchain, len(adders))
			}
		})
	}
}

func TestANewStudyLeavesThoseThatWereJustUsed(t *testing.T) {
	var r Reader
	focus := func(i int) snapshot.Focus { return snapshot.Focus{Path: []snapshot.Step{{Name: strconv.Itoa(i)}}} }
	for i := range maxStudies {
		r.keep(&study{route: &route{found: locate.Found{Focus: focus(i)}}})
	}
	r.keep(r.studyOf(focus(0)))
	r.keep(&study{route: &route{found: locate.Found{Focus: focus(maxStudies)}}})
	for i := range maxStudies + 1 {
		if isKept := r.studyOf(focus(i)) != nil; isKept != (i != 1) {
			t.Errorf("study %d: kept is %t", i, isKept)
		}
	}
}
