// Package input opens what the user names, by its content, and hands it to its
// reader: a file, a folder, an archive, a URL or standard input.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/snapshot"
	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile"
)

// Options say where inputs come from and how large they may be.
type Options struct {
	// Limits are the defaults where zero.
	Limits snapfile.Limits
	// Stdin is what "-" reads.
	Stdin io.Reader
	// Executable is the program that core files were taken from. If it is
	// empty, each core says where to look.
	Executable string
	// Fetch takes one snapshot from a URL.
	Fetch func(ctx context.Context, url string) (*snapshot.Snapshot, error)
	// Visitor is shown the heap of each core file and JVM dump, in the order given.
	Visitor contents.Visitor
}

// parallelInputs lets a diff use two cores, while two decompression bombs read at once still take
// under 1 GB.
const parallelInputs = 2

// Load returns the snapshots of all inputs, in the order given. A goroutine
// profile joins the heap profile that it was taken with.
func Load(ctx context.Context, names []string, o Options) ([]*snapshot.Snapshot, error) {
	each, err := LoadEach(ctx, names, o)
	if err != nil {
		return nil, err
	}
	if len(each) == 1 {
		return each[0], nil
	}
	return join(slices.Concat(each...)), nil
}

// LoadEach returns each input's snapshots by themselves: at least one, oldest
// first.
func LoadEach(ctx context.Context, names []string, o Options) ([][]*snapshot.Snapshot, error) {
	if first := slices.Index(names, "-"); first >= 0 && slices.Contains(names[first+1:], "-") {
		return nil, errors.New("standard input (-) can be read only once; save one of the profiles to a file")
	}
	l := newLoader(o)
	// A read from a pipe cannot be cancelled, only left behind.
	return await.Result(ctx, func() ([][]*snapshot.Snapshot, error) {
		each := make([][]*snapshot.Snapshot, len(names))
		group, ctx := errgroup.WithContext(ctx)
		if group.SetLimit(parallelInputs); o.Visitor.Visit != nil {
			group.SetLimit(1)
		}
		for i, name := range names {
			group.Go(func() (err error) {
				if err = ctx.Err(); err == nil {
					each[i], err = l.load(ctx, name)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		return each, nil
	})
}

// LoadOne is [Load] for one input. It returns only once Options.Visitor has, even if ctx ends.
func LoadOne(ctx context.Context, name string, o Options) ([]*snapshot.Snapshot, error) {
	return newLoader(o).load(ctx, name)
}

func newLoader(o Options) *loader {
	o.Limits.Bytes = cmp.Or(o.Limits.Bytes, snapfile.DefaultLimits().Bytes)
	return &loader{Options: o, decoder: snapfile.NewDecoder(o.Limits)}
}

type loader struct {
	Options
	decoder *snapfile.Decoder
	// dumpLock lets only one object graph be in memory at a time.
	dumpLock sync.Mutex
}

// raised is how many times the default the limits are.
func (l *loader) raised() int64 {
	return int64(max(1, l.Limits.Objects/snapfile.DefaultLimits().Objects))
}

// address matches "host:6060" and ":6060", with or without a path.
var address = regexp.MustCompile(`^([^/\s]*@)?([\w.-]*|\[[\w:.%]+\]):\d{1,5}([/?]|$)`)

func isURL(name string) bool {
	return strings.Contains(name, "://") || strings.HasPrefix(name, "unix:") || address.MatchString(name)
}

func (l *loader) load(ctx context.Context, name string) ([]*snapshot.Snapshot, error) {
	if name == "-" {
		if l.Stdin == nil {
			return nil, errors.New("nothing is piped to standard input (-); pipe a profile in, or name a file")
		}
		return l.loadStream(ctx, l.Stdin, "standard input")
	}
	file, err := os.Open(name)
	if err != nil && isURL(name) && l.Fetch != nil {
		return one(l.Fetch(ctx, name))
	}
	if err != nil {
		return nil, explainOpenError(name, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return l.loadDirectory(ctx, name)
	}
	return l.loadStream(ctx, file, name)
}

func one(s *snapshot.Snapshot, err error) ([]*snapshot.Snapshot, error) {
	if err != nil {
		return nil, err
	}
	return []*snapshot.Snapshot{s}, nil
}

func explainOpenError(name string, err error) error {
	next := "name a profile, a capture folder or a URL such as localhost:6060"
	if errors.Is(err, fs.ErrPermission) {
		next = "captures are private to the user who took them: run as that user, or have it copied"
	}
	// What looks like a URL with a password or token is not repeated.
	if at := strings.LastIndexByte(name, '@'); at >= 0 && strings.Contains(name[:at], ":") {
		name = "..." + name[at:]
	}
	name, _, _ = strings.Cut(name, "?")
	return fmt.Errorf("%s: %w; %s", name, cmp.Or(errors.Unwrap(err), err), next)
}
